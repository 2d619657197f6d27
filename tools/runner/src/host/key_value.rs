//! `wasi:keyvalue`, in memory or in Redis, and shared by every component that is granted the same label.
//!
//! The interfaces in `wit/` can only count, so a value is an integer. Nothing expires.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use redis::{Commands, Connection, RedisResult};
use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::wasi::keyvalue::store::{Error, KeyResponse};
use super::bindings::wasi::keyvalue::{atomics, batch, store};
use super::{Guest, MAX_HANDLES, MAX_RESULT_BYTES};

const REDIS_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub enum Bucket {
    Memory(Arc<Mutex<BTreeMap<String, i64>>>),
    Redis(Arc<Redis>),
}

pub struct Redis {
    url: String,
    connection: Mutex<Option<Connection>>,
}

impl Bucket {
    pub fn new(redis_url: Option<String>) -> Self {
        redis_url.map_or_else(
            || Self::Memory(Arc::default()),
            |url| Self::Redis(Arc::new(Redis { url, connection: Mutex::default() })),
        )
    }
}

impl Redis {
    /// A connection that has failed is dropped, and the next call makes another.
    async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        call: impl FnOnce(&mut Connection) -> RedisResult<T> + Send + 'static,
    ) -> Result<Result<T, Error>> {
        let redis = self.clone();
        let answer = tokio::task::spawn_blocking(move || {
            let mut kept = locked(&redis.connection);
            let connect = || redis::Client::open(&*redis.url)?.get_connection_with_timeout(REDIS_TIMEOUT);
            let mut connection = kept.take().map_or_else(connect, Ok)?;
            connection.set_read_timeout(Some(REDIS_TIMEOUT))?;
            call(&mut connection).inspect(|_| *kept = Some(connection))
        });
        Ok(answer.await?.map_err(|cause| Error::Other(cause.to_string())))
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl store::Host for Guest {
    async fn open(&mut self, label: String) -> Result<Result<Resource<Bucket>, Error>> {
        if !self.component.stores.contains(&label) {
            return Ok(Err(Error::AccessDenied));
        }
        let Some(bucket) = self.services.stores.get(&label) else { return Ok(Err(Error::NoSuchStore)) };
        if self.open_buckets == MAX_HANDLES {
            return Ok(Err(Error::Other(format!("the instance already has {MAX_HANDLES} buckets"))));
        }
        self.open_buckets += 1;
        Ok(Ok(self.table.push(bucket.clone())?))
    }
}

impl store::HostBucket for Guest {
    async fn list_keys(
        &mut self,
        bucket: Resource<Bucket>,
        cursor: Option<String>,
    ) -> Result<Result<KeyResponse, Error>> {
        if cursor.is_some() {
            return Ok(Err(Error::Other("keys come in one page, so there is no cursor".to_owned())));
        }
        let keys: Vec<String> = match self.table.get(&bucket)? {
            Bucket::Memory(counters) => locked(counters).keys().cloned().collect(),
            Bucket::Redis(redis) => match redis.ask(|redis| redis.keys("*")).await? {
                Ok(keys) => keys,
                Err(error) => return Ok(Err(error)),
            },
        };
        if keys.iter().map(|key| size_of::<String>() + key.len()).sum::<usize>() > MAX_RESULT_BYTES {
            return Ok(Err(Error::Other(format!("the keys are larger than {MAX_RESULT_BYTES} bytes"))));
        }
        Ok(Ok(KeyResponse { keys, cursor: None }))
    }

    async fn drop(&mut self, bucket: Resource<Bucket>) -> Result<()> {
        self.table.delete(bucket)?;
        self.open_buckets -= 1;
        Ok(())
    }
}

impl atomics::Host for Guest {
    async fn increment(&mut self, bucket: Resource<Bucket>, key: String, delta: i64) -> Result<Result<i64, Error>> {
        let mut counters = match self.table.get(&bucket)? {
            Bucket::Memory(counters) => locked(counters),
            Bucket::Redis(redis) => return redis.ask(move |redis| redis.incr(key, delta)).await,
        };
        let counter = counters.entry(key).or_default();
        *counter = counter.wrapping_add(delta);
        Ok(Ok(*counter))
    }
}

impl batch::Host for Guest {
    async fn delete_many(&mut self, bucket: Resource<Bucket>, keys: Vec<String>) -> Result<Result<(), Error>> {
        let mut counters = match self.table.get(&bucket)? {
            Bucket::Memory(counters) => locked(counters),
            Bucket::Redis(redis) => return redis.ask(move |redis| redis.del(keys)).await,
        };
        for key in &keys {
            counters.remove(key);
        }
        Ok(Ok(()))
    }
}
