//! The `baton.v1` API, and the little that both of its sides must do alike: tokens, dialling, backing
//! off, moving blobs, being monitored, and keeping keys on disk.

pub mod api;
pub mod backoff;
pub mod blobs;
pub mod bundles;
pub mod derived;
pub mod dial;
pub mod json;
pub mod monitor;
pub mod private_file;
pub mod readable;
pub mod reason;
pub mod token;
pub mod word;

/// Messages, clients and servers generated from the .proto files.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("baton.v1");
}

/// The API's `FileDescriptorSet`, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The same without comments and line numbers, which take megabytes once they are decoded.
pub const BARE_DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/bare-descriptors.bin"));

/// The most data that one message of a blob carries.
pub const CHUNK_BYTES: usize = 1 << 20;

/// The largest message that either side accepts.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;

macro_rules! debug_without_fields {
    ($($message:ident),*) => {$(
        impl std::fmt::Debug for v1::$message {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($message)).finish_non_exhaustive()
            }
        }
    )*};
}

include!(concat!(env!("OUT_DIR"), "/debug.rs"));
