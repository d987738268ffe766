//! A run that could not make its deliveries should not start.

use baton_engine::Home;
use baton_sop::{Deliver, Destination, Node, NodeKind};
use baton_store::Reader;
use baton_store::specs::Base;

use super::Selection;
use crate::storage::remote_of;
use crate::{Error, Result};

/// `file` is one that is not applied.
pub(crate) fn default_branch_objection(file: &str) -> String {
    format!(
        "only applied definitions may change that: {file} is not as a maintainer applied it, so have it published with \
         `baton apply`, or deliver a pull request"
    )
}

impl Selection {
    /// Only for the nodes that are sure to be reached. Any other fails when it is.
    pub(crate) async fn check_deliveries(&self, db: &mut Reader, project: &str, base: &Base) -> Result<()> {
        let sop = &self.procedure.sop;
        for (index, node) in sop.nodes.values().enumerate().filter(|(_, node)| node.reaches_outside()) {
            if sop.graph.ancestors(index).chain([index]).all(|before| sop.node(before).flow.condition.is_none()) {
                self.check_delivery(db, project, node, base).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn check_delivery(&self, db: &mut Reader, project: &str, node: &Node, base: &Base) -> Result<()> {
        if node.destination() == Some(Destination::Branch) && base.homes.values().all(|home| home.fetched.is_none()) {
            return Ok(());
        }
        let no_repository = [Home::default()];
        for home in base.homes.values().chain(no_repository.iter().filter(|_| base.homes.is_empty())) {
            if let Some(lack) = lack_of(node, home, base) {
                return Err(Error::Refused(format!("`{}` {lack}", node.id)));
            }
            if let NodeKind::Deliver(deliver) = &node.kind {
                self.check_default_branch(db, project, deliver, home).await?;
            }
        }
        Ok(())
    }

    async fn check_default_branch(&self, db: &mut Reader, project: &str, deliver: &Deliver, home: &Home) -> Result<()> {
        let (Some(file), Some(_)) = (&self.unapplied, &home.remote) else { return Ok(()) };
        let changed = match deliver.to {
            Destination::Merge => deliver.into.as_ref().map_or(home.branch.as_deref(), |into| into.literal()),
            Destination::Branch if home.fetched.is_none() => None,
            _ => deliver.branch.as_ref().and_then(|branch| branch.literal()),
        };
        let default = remote_of(db, project, home).await?.default_branch;
        match changed == Some(&default) {
            true => Err(Error::Forbidden(format!(
                "`{default}` is the default branch, and {}",
                default_branch_objection(file)
            ))),
            false => Ok(()),
        }
    }
}

fn lack_of(node: &Node, home: &Home, base: &Base) -> Option<&'static str> {
    let has_no_target =
        matches!(&node.kind, NodeKind::Deliver(deliver) if deliver.into.is_none()) && home.branch.is_none();
    match node.destination() {
        Some(Destination::Branch) => None,
        Some(Destination::Review) => {
            home.pull_request().is_none().then_some("posts on a pull request: start the run with `--pull-request`")
        }
        Some(Destination::Merge) if home.remote.is_none() && base.origin.is_none() => {
            Some("merges, and no runner can push to the repository: register it with `baton repo add`")
        }
        Some(Destination::PullRequest) | None if !home.has_forge => {
            Some("needs a forge: register the repository with `baton repo add`, `--forge` and a token")
        }
        Some(_) if has_no_target => Some("needs a target, and the run does not start from a branch: give it `into`"),
        _ => None,
    }
}
