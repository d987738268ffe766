//! Values on their way into a statement.

use baton_engine::{NodeKey, Timestamp};
use serde::Serialize;

use crate::{Error, Result};

/// `None` is NULL, which on PostgreSQL has a type too.
pub(crate) enum Parameter<'a> {
    Int(Option<i64>),
    Bool(Option<bool>),
    Text(Option<&'a str>),
    Bytes(Option<&'a [u8]>),
    Json(Option<String>),
}

/// A column that holds JSON as it was written.
pub(crate) struct Json<T>(pub T);

pub(crate) trait Bind {
    const NULL: Parameter<'static>;

    fn bind(&self) -> Result<Parameter<'_>>;
}

macro_rules! bind_as {
    ($($type:ty => $kind:ident($value:ident => $conversion:expr)),*) => {$(
        impl Bind for $type {
            const NULL: Parameter<'static> = Parameter::$kind(None);

            fn bind(&self) -> Result<Parameter<'_>> {
                let $value = self;
                Ok(Parameter::$kind(Some($conversion)))
            }
        }
    )*};
}

bind_as!(i64 => Int(number => *number), bool => Bool(flag => *flag));
bind_as!(u32 => Int(number => i64::from(*number)));
bind_as!(Timestamp => Int(time => time.0), NodeKey => Int(key => key.0));
bind_as!(str => Text(text => without_nul(text)?), String => Text(text => without_nul(text)?));
bind_as!([u8] => Bytes(bytes => bytes), Vec<u8> => Bytes(bytes => bytes));

impl<T: Serialize> Bind for Json<T> {
    const NULL: Parameter<'static> = Parameter::Json(None);

    fn bind(&self) -> Result<Parameter<'_>> {
        Ok(Parameter::Json(Some(serde_json::to_string(&self.0)?)))
    }
}

impl<T: Bind + ?Sized> Bind for &T {
    const NULL: Parameter<'static> = T::NULL;

    fn bind(&self) -> Result<Parameter<'_>> {
        T::bind(self)
    }
}

impl<T: Bind> Bind for Option<T> {
    const NULL: Parameter<'static> = T::NULL;

    fn bind(&self) -> Result<Parameter<'_>> {
        self.as_ref().map_or(Ok(T::NULL), T::bind)
    }
}

/// SQLite would take it, and the database could then not move to PostgreSQL.
fn without_nul(text: &str) -> Result<&str> {
    if text.contains('\0') { Err(Error::Nul) } else { Ok(text) }
}

/// A count or an offset as a column holds it. One past the column's range matches no row.
pub(crate) fn int(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
