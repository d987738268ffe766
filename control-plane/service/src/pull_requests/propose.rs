//! Opens a pull request, or brings its text up to date.

use std::collections::BTreeMap;

use baton_engine::{ForgeReply, NodeKey, Principal, Workspace};
use baton_integrations::{Forge, NewPullRequest, PullRequest, PullState};
use baton_store::outbox::Errand;

use super::text::Description;
use crate::integrations::channel_of_remote;
use crate::outbox::Trip;
use crate::storage::remote_of;
use crate::tasks::fit_to_publish;
use crate::{Error, Pull, PullStanding, Result, RunView};

const MAX_TITLE_CHARS: usize = 200;

/// As in [`baton_engine::ForgeRequest::Propose`].
#[derive(Clone, Copy)]
pub(super) struct Submission<'a> {
    pub branch: &'a str,
    pub targets: &'a BTreeMap<String, String>,
    pub title: &'a str,
    pub pushed: &'a Workspace,
}

impl Trip<'_> {
    pub(super) async fn propose(
        &mut self,
        run: &RunView,
        node: NodeKey,
        proposal: Submission<'_>,
    ) -> Result<Option<ForgeReply>> {
        let description = self.plane.describe(&mut self.db().await?, run).await?;
        let title = fit_to_publish(&mut self.db().await?, run.spec(), proposal.title).await?;
        let mut pulls = Vec::new();
        for (path, target) in proposal.targets {
            let home = run.spec().homes.get(path).ok_or_else(|| Error::Refused("the run has no repository".into()))?;
            let remote = remote_of(&mut self.db().await?, self.project(), home).await?.name;
            let wanted = Pull {
                project: self.project().to_owned(),
                remote,
                number: 0,
                family: run.row.family.clone(),
                run: run.row.id.clone(),
                node,
                path: path.clone(),
                url: String::new(),
                branch: proposal.branch.to_owned(),
                target: target.clone(),
                head: String::new(),
                pushed: proposal.pushed.clone(),
                state: PullStanding::Open,
                merge_commit: String::new(),
            };
            pulls.push(self.ensure_pull(wanted, &title, &description).await?);
        }
        if let Some(closed) = pulls.iter().find(|pull| pull.state == PullStanding::Closed) {
            return Ok(Some(ForgeReply::Failed(format!("{} was closed", closed.url))));
        }
        Ok(pulls.first().map(|first| ForgeReply::Done { url: first.url.clone(), commit: None }))
    }

    async fn ensure_pull(&mut self, wanted: Pull, title: &str, description: &Description) -> Result<Pull> {
        let mut known = self.db().await?.pulls_of_family(&wanted.family).await?;
        known.retain(|pull| pull.path == wanted.path && pull.branch == wanted.branch);
        if let Some(last) = known.last() {
            let now = self.refresh(last).await?.0;
            let tree_of = |pull: &Pull| pull.pushed.at(&pull.path).map(|checkout| checkout.tree.clone());
            let has_it_all = now.state == PullStanding::Merged && tree_of(&now) == tree_of(&wanted);
            // Whoever has ended it since the round began wants no more of it.
            if has_it_all || (last.is_open() && !now.is_open()) {
                return Ok(now);
            }
        }

        let forge = self.forge(&wanted.remote).await?;
        let found = find_or_open(&*forge, &wanted, &known, (title, description)).await?;
        let body = description.put_into(&found.body);
        if found.state == PullState::Open && body.trim() != found.body.replace("\r\n", "\n").trim() {
            forge.describe_pull_request(found.number, &body).await?;
        }
        let pull = Pull { number: found.number, url: found.url.clone(), target: found.into.clone(), ..wanted };
        self.record_pull(&pull, known.iter().all(|earlier| earlier.number != pull.number)).await?;
        self.note_sighting(&pull, &found).await
    }

    async fn record_pull(&self, pull: &Pull, is_new: bool) -> Result<()> {
        let mut work = self.plane.begin().await?;
        let family = work.lock_run(&pull.family).await?;
        work.db.put_pull(pull).await?;
        if let Some(task) = family.pinned.spec.task.as_ref().filter(|_| is_new) {
            work.note_on_task(&task.key, &Principal::System, format!("delivered it to {}", pull.url)).await?;
        }
        let errand = Errand::WatchPullRequests { family: pull.family.clone() };
        work.send(&pull.project, channel_of_remote(&pull.remote), errand);
        work.commit().await
    }
}

/// One that this family has opened and not recorded may have ended since.
async fn find_or_open(
    forge: &dyn Forge,
    wanted: &Pull,
    known: &[Pull],
    (title, description): (&str, &Description),
) -> Result<PullRequest> {
    let mut from_branch = forge.pull_requests_from(&wanted.branch).await?;
    let is_unrecorded = |found: &PullRequest| known.iter().all(|pull| pull.number != found.number);
    from_branch
        .retain(|found| found.state == PullState::Open || (description.is_in(&found.body) && is_unrecorded(found)));
    from_branch.sort_by_key(|found| (found.state != PullState::Open, found.into != wanted.target));
    if let Some(found) = from_branch.into_iter().next() {
        return Ok(found);
    }
    let (branch, into) = (wanted.branch.clone(), wanted.target.clone());
    let title = title.chars().take(MAX_TITLE_CHARS).collect();
    Ok(forge.open_pull_request(&NewPullRequest { branch, into, title, body: description.put_into("") }).await?)
}
