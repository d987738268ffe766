//! Rows on their way out of a query.

use baton_engine::{NodeKey, Principal, Timestamp};
use rusqlite::types::ValueRef;
use serde::de::DeserializeOwned;
use sqlx::postgres::PgRow;
use sqlx::{Decode, Postgres, Row as _, ValueRef as _};

use super::Json;
use crate::{Error, Result};

pub(crate) enum Row<'a> {
    Sqlite(&'a rusqlite::Row<'a>),
    Postgres(&'a PgRow),
}

/// One column of one row.
pub(crate) struct Cell<'a>(&'a Row<'a>, usize);

pub(crate) trait FromRow: Sized {
    fn from_row(row: &Row<'_>) -> Result<Self>;
}

pub(crate) trait FromCell: Sized {
    fn from_cell(cell: Cell<'_>) -> Result<Self>;
}

/// Reads a struct from the columns that have its fields' names, or those after `=`. Those in `nested` read the row themselves.
macro_rules! from_row {
    ($name:ident { $($plain:ident $(= $column:literal)?),* } $(json { $($json:ident),* })? $(nested { $($nested:ident),* })?) => {
        impl $crate::database::FromRow for $name {
            fn from_row(row: &$crate::database::Row<'_>) -> $crate::Result<Self> {
                Ok(Self {
                    // The array's first is the column if one is given, and else the field's name.
                    $($plain: row.get([$($column,)? stringify!($plain)][0])?,)*
                    $($($json: row.get::<$crate::database::Json<_>>(stringify!($json))?.0,)*)?
                    $($($nested: $crate::database::FromRow::from_row(row)?,)*)?
                })
            }
        }
    };
}

/// Binds an enum as its word, and reads it from that.
macro_rules! stored_as_word {
    ($name:ident) => {
        impl $crate::database::Bind for $name {
            const NULL: $crate::database::Parameter<'static> = $crate::database::Parameter::Text(None);

            fn bind(&self) -> $crate::Result<$crate::database::Parameter<'_>> {
                Ok($crate::database::Parameter::Text(Some((*self).into())))
            }
        }

        impl $crate::database::FromCell for $name {
            fn from_cell(cell: $crate::database::Cell<'_>) -> $crate::Result<Self> {
                <String as $crate::database::FromCell>::from_cell(cell)?.parse().map_err(|_| $crate::Error::Unreadable)
            }
        }
    };
}

impl Row<'_> {
    pub fn at<T: FromCell>(&self, position: usize) -> Result<T> {
        T::from_cell(Cell(self, position))
    }

    pub fn get<T: FromCell>(&self, column: &str) -> Result<T> {
        let position = match self {
            Self::Sqlite(row) => row.as_ref().column_index(column)?,
            Self::Postgres(row) => sqlx::Column::ordinal(row.try_column(column)?),
        };
        self.at(position)
    }
}

impl<'a> Cell<'a> {
    fn is_null(&self) -> Result<bool> {
        Ok(match self.0 {
            Row::Sqlite(row) => row.get_ref(self.1)? == ValueRef::Null,
            Row::Postgres(row) => row.try_get_raw(self.1)?.is_null(),
        })
    }

    /// The check of the type is left out, or JSON could not be read as the text that it is.
    fn read<T: Decode<'a, Postgres>>(&self, of_sqlite: fn(&ValueRef<'a>) -> Option<T>) -> Result<T> {
        match self.0 {
            Row::Sqlite(row) => of_sqlite(&row.get_ref(self.1)?).ok_or(Error::Unreadable),
            Row::Postgres(row) => Ok(row.try_get_unchecked(self.1)?),
        }
    }

    fn int(&self) -> Result<i64> {
        self.read(|value| value.as_i64().ok())
    }

    fn text(&self) -> Result<&'a str> {
        self.read(|value| value.as_str().ok())
    }
}

macro_rules! from_cell {
    ($($type:ty: $cell:ident => $conversion:expr;)*) => {$(
        impl FromCell for $type {
            fn from_cell($cell: Cell<'_>) -> Result<Self> {
                $conversion
            }
        }
    )*};
}

from_cell! {
    i64: cell => cell.int();
    u64: cell => cell.int()?.try_into().map_err(|_| Error::Unreadable);
    u32: cell => cell.int()?.try_into().map_err(|_| Error::Unreadable);
    Timestamp: cell => cell.int().map(Timestamp);
    Principal: cell => cell.text()?.to_owned().try_into().map_err(|_| Error::Unreadable);
    NodeKey: cell => cell.int().map(NodeKey);
    bool: cell => cell.read(|value| value.as_i64().ok().map(|number| number != 0));
    String: cell => cell.text().map(str::to_owned);
    Vec<u8>: cell => cell.read(|value| value.as_blob().ok()).map(<[u8]>::to_vec);
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell<'_>) -> Result<Self> {
        if cell.is_null()? { Ok(None) } else { T::from_cell(cell).map(Some) }
    }
}

/// NULL reads as JSON's `null`.
impl<T: DeserializeOwned> FromCell for Json<T> {
    fn from_cell(cell: Cell<'_>) -> Result<Self> {
        Ok(Self(serde_json::from_str(if cell.is_null()? { "null" } else { cell.text()? })?))
    }
}

/// A query of one column.
impl<T: FromCell> FromRow for T {
    fn from_row(row: &Row<'_>) -> Result<Self> {
        row.at(0)
    }
}

macro_rules! tuple_from_row {
    ($($position:literal: $type:ident),*) => {
        impl<$($type: FromCell),*> FromRow for ($($type,)*) {
            fn from_row(row: &Row<'_>) -> Result<Self> {
                Ok(($(row.at::<$type>($position)?,)*))
            }
        }
    };
}

tuple_from_row!(0: A, 1: B);
tuple_from_row!(0: A, 1: B, 2: C);
tuple_from_row!(0: A, 1: B, 2: C, 3: D);
tuple_from_row!(0: A, 1: B, 2: C, 3: D, 4: E);
