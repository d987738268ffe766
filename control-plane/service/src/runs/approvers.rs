//! Whether the people that a run's approvals ask for are there.

use baton_engine::NodeKey;
use baton_engine::placement::Owner;
use baton_sop::{Panel, Voter, names};
use baton_store::Reader;

use super::selection::Selection;
use crate::work::Work;
use crate::{Error, Member, Result, Run};

const MEMBERS_CONSIDERED: usize = 10_000;

impl Selection {
    /// A misspelt name, or too few people, would show only when the work is done.
    pub(crate) async fn check_approvers(&self, db: &mut Reader, owner: &Owner) -> Result<()> {
        let panels =
            self.nodes().flat_map(|node| self.procedure.project.panels_for(node).map(|panel| (&node.id, panel)));
        let panels: Vec<_> = panels.filter(|(_, panel)| **panel != Panel::default()).collect();
        if panels.is_empty() {
            return Ok(());
        }
        let voter = |Member { user, role }| Voter { is_starter: user == owner.person, name: user, role };
        let members = db.members_after(&owner.project, "", MEMBERS_CONSIDERED).await?;
        let voters: Vec<_> = members.into_iter().map(voter).collect();
        for (node, panel) in panels {
            for name in panel.named_users() {
                if db.user(name).await?.is_none() {
                    let known = voters.iter().map(|voter| voter.name.as_str()).chain(["member", "maintainer"]);
                    let suggestion = names::suggest(name, known);
                    return Err(Error::NotFound(format!("`{node}` names `{name}`, who is no user: {suggestion}")));
                }
            }
            if !panel.is_convinced_by(&voters) {
                let remedy = "a viewer cannot decide, and `baton project members` shows who has which role";
                return Err(Error::Refused(format!(
                    "`{node}` needs {panel}, and too few people could give that: {remedy}"
                )));
            }
        }
        Ok(())
    }
}

impl Work<'_> {
    /// Those who have voted, and no longer have the role that they did it in.
    pub(super) async fn lapsed_voters(&mut self, run: &Run, node: NodeKey) -> Result<Vec<String>> {
        let mut lapsed = Vec::new();
        for voter in self.db.node(&run.id, node).await?.unwrap_or_default().votes() {
            let role = self.db.role_of(&voter.name, &run.project).await?;
            lapsed.extend((role < Some(voter.role)).then(|| voter.name.clone()));
        }
        Ok(lapsed)
    }
}
