//! The only ways out of a sandbox: an egress proxy, and a gateway to the attempt's model.
//!
//! Both accept on sockets of the sandbox's own loopback, so whoever reaches one is that attempt.

mod anthropic;
mod egress;
mod model;
mod policy;
mod server;
#[cfg(test)]
mod tests;

pub use egress::serve_proxy;
pub use model::{Account, Ledger, ModelGateway, Tokens, Usage, http_client};
pub use policy::{HostRule, Policy};
pub use server::Tasks;
