//! How Rust values are kept in columns. Integers and text are enough, and mean the same in any database.

use std::{
    fmt,
    ops::{Deref, DerefMut},
};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, DeserializeOwned},
};

use crate::Timestamp;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Value {
    Null,
    Integer(i64),
    Text(String),
}

// The derived code would buffer each value and try the variants in turn.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Any;

        impl de::Visitor<'_> for Any {
            type Value = Value;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("null, an integer or text")
            }

            fn visit_unit<E>(self) -> Result<Value, E> {
                Ok(Value::Null)
            }

            fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
                Ok(Value::Integer(number))
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
                number.try_into().map(Value::Integer).map_err(E::custom)
            }

            fn visit_str<E>(self, text: &str) -> Result<Value, E> {
                Ok(Value::Text(text.into()))
            }
        }
        deserializer.deserialize_any(Any)
    }
}

pub trait Cell: Sized {
    fn to_value(&self) -> Value;
    fn from_value(value: Value) -> Result<Self, String>;
}

/// Serializes one of our own types, none of which has a map with other than text keys.
pub fn to_json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("our types always serialize")
}

impl Cell for i64 {
    fn to_value(&self) -> Value {
        Value::Integer(*self)
    }

    fn from_value(value: Value) -> Result<Self, String> {
        if let Value::Integer(number) = value { Ok(number) } else { Err("not an integer".into()) }
    }
}

impl Cell for String {
    fn to_value(&self) -> Value {
        Value::Text(self.clone())
    }

    fn from_value(value: Value) -> Result<Self, String> {
        if let Value::Text(text) = value { Ok(text) } else { Err("not text".into()) }
    }
}

impl Cell for bool {
    fn to_value(&self) -> Value {
        Value::Integer((*self).into())
    }

    fn from_value(value: Value) -> Result<Self, String> {
        Ok(i64::from_value(value)? != 0)
    }
}

impl Cell for Timestamp {
    fn to_value(&self) -> Value {
        Value::Integer(self.ms())
    }

    fn from_value(value: Value) -> Result<Self, String> {
        i64::from_value(value).map(Self::from_ms)
    }
}

impl<T: Cell> Cell for Option<T> {
    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_value)
    }

    fn from_value(value: Value) -> Result<Self, String> {
        if value == Value::Null { Ok(None) } else { T::from_value(value).map(Some) }
    }
}

/// A column of JSON text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Json<T>(pub T);

impl<T: Serialize + DeserializeOwned> Cell for Json<T> {
    fn to_value(&self) -> Value {
        Value::Text(to_json(&self.0))
    }

    fn from_value(value: Value) -> Result<Self, String> {
        serde_json::from_str(&String::from_value(value)?).map(Self).map_err(|cause| cause.to_string())
    }
}

impl<T> Deref for Json<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Json<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// Declares a number that names one kind of row, so that it cannot be taken for another kind's.
#[macro_export]
macro_rules! surrogate {
    ($(#[$meta:meta])* $visibility:vis $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        $visibility struct $name(pub i64);

        impl $crate::store::Cell for $name {
            fn to_value(&self) -> $crate::store::Value {
                $crate::store::Value::Integer(self.0)
            }

            fn from_value(value: $crate::store::Value) -> Result<Self, String> {
                i64::from_value(value).map(Self)
            }
        }
    };
}

/// The parameters of a statement.
#[macro_export]
macro_rules! params {
    ($($cell:expr),* $(,)?) => { Vec::from([$($crate::store::Cell::to_value(&$cell)),*]) };
}

/// Declares an enum whose variants are the same words in a column, in JSON and in the API's description.
#[macro_export]
macro_rules! words {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident { $($(#[$note:meta])* $variant:ident = $word:literal,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $(#[$meta])*
        $visibility enum $name { $($(#[$note])* #[serde(rename = $word)] $variant,)+ }

        impl $name {
            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl $crate::store::Cell for $name {
            fn to_value(&self) -> $crate::store::Value {
                $crate::store::Value::Text(self.word().into())
            }

            fn from_value(value: $crate::store::Value) -> Result<Self, String> {
                match &*String::from_value(value)? {
                    $($word => Ok(Self::$variant),)+
                    other => Err(format!("{other:?} is not known")),
                }
            }
        }
    };
}
