//! The state machine, driven by events alone.

mod bench;
mod deliveries;
mod outcomes;
mod properties;
mod send_backs;
