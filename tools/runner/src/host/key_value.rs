//! `wasi:keyvalue`, in memory and shared by every component that is granted the same label.
//!
//! The interfaces in `wit/` can only count, so a value is an integer. Nothing expires, and nothing outlives the process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::wasi::keyvalue::store::{Error, KeyResponse};
use super::bindings::wasi::keyvalue::{atomics, batch, store};
use super::{Guest, MAX_HANDLES, MAX_RESULT_BYTES};

#[derive(Clone, Default)]
pub struct Bucket(Arc<Mutex<BTreeMap<String, i64>>>);

impl Bucket {
    fn counters(&self) -> MutexGuard<'_, BTreeMap<String, i64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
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
        let keys: Vec<String> = self.table.get(&bucket)?.counters().keys().cloned().collect();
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
        let mut counters = self.table.get(&bucket)?.counters();
        let counter = counters.entry(key).or_default();
        *counter = counter.wrapping_add(delta);
        Ok(Ok(*counter))
    }
}

impl batch::Host for Guest {
    async fn delete_many(&mut self, bucket: Resource<Bucket>, keys: Vec<String>) -> Result<Result<(), Error>> {
        let mut counters = self.table.get(&bucket)?.counters();
        for key in &keys {
            counters.remove(key);
        }
        Ok(Ok(()))
    }
}
