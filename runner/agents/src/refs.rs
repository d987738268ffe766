//! The refs that a runner gives a sandbox's checkout, and that Baton's commands in it read.

/// Where the run started.
pub const BASE: &str = "refs/baton/base";
/// Where the outermost run started. That run itself has none.
pub const START: &str = "refs/baton/start";
/// Where the run's commit left the default branch.
pub const FORK: &str = "refs/baton/fork";

/// What an earlier node left.
pub fn of_node(reference: &str) -> String {
    format!("refs/baton/nodes/{reference}")
}
