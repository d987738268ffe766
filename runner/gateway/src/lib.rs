//! The only ways out of a sandbox: an egress proxy, a gateway to the attempt's model, Baton's MCP tools, and its API.
//!
//! All accept on sockets of the sandbox's own loopback, so whoever reaches one is that attempt.

mod control_plane;
mod dial;
mod egress;
mod memory_tools;
mod model;
mod outside;
mod policy;
mod server;
mod task_tools;
mod tools;
mod verdict;

pub use control_plane::serve_control_plane;
pub use dial::Egress;
pub use memory_tools::memory_tools;
pub use model::{Ledger, ModelGateway, Refusal, Trial, Usage, try_account};
pub use outside::Outside;
pub use policy::{Forward, Policy};
pub use server::Tasks;
pub use task_tools::{Asked, ToolLine, task_tools};
pub use tools::{ASK, SUBMIT_VERDICT, Tools, may_ask};
pub use verdict::Submission;
