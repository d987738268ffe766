//! Has the forge merge a pull request, so that its branch's rules hold.

use std::collections::BTreeMap;

use baton_engine::ForgeReply;
use baton_integrations::{Error as Setback, Merging, PullRequest, PullState};
use baton_store::outbox::Errand;

use super::put_comment;
use super::watch::heads_of;
use crate::integrations::channel_of_remote;
use crate::outbox::{Next, Trip};
use crate::{Error, Pull, PullStanding, Result, RunView};

const HEAD_MOVED: &str = "its head is not the commit that was checked";
const FOUND_MARK: &str = "found-in-target";

impl Trip<'_> {
    pub(super) async fn merge(
        &mut self,
        run: &RunView,
        heads: &BTreeMap<String, String>,
        found_in: &BTreeMap<String, String>,
    ) -> Result<Option<ForgeReply>> {
        let mut db = self.db().await?;
        let (known, deliveries) = (db.pulls_of_family(&run.row.family).await?, db.deliveries(&run.row.family).await?);
        drop(db);
        let mut first = None;
        for (path, head) in heads {
            let has_it = |pull: &&Pull| pull.path == *path && heads_of(pull, &deliveries).contains(head);
            let pull =
                known.iter().rfind(has_it).ok_or_else(|| Error::Refused("its pull request is not known".into()))?;
            match self.merge_one(pull, head, found_in.get(path)).await? {
                done @ ForgeReply::Done { .. } => first = first.or(Some(done)),
                other => return Ok(Some(other)),
            }
        }
        Ok(first)
    }

    async fn merge_one(&mut self, known: &Pull, head: &str, found_in: Option<&String>) -> Result<ForgeReply> {
        let (pull, found) = self.refresh(known).await?;
        Ok(match (pull.state, found_in) {
            (PullStanding::Merged, _) => ForgeReply::Done { url: pull.url, commit: Some(pull.merge_commit) },
            (PullStanding::Closed, _) => ForgeReply::Failed(format!("{} was closed", pull.url)),
            _ if found.into != known.target => {
                ForgeReply::Failed(format!("someone has pointed {} at `{}`", pull.url, found.into))
            }
            _ if found.head != head => ForgeReply::NotYet(HEAD_MOVED.into()),
            (PullStanding::Open, Some(commit)) => self.close_as_merged(pull, found, commit).await?,
            (PullStanding::Open, None) => match self.forge(&pull.remote).await?.merge(&found).await {
                Ok(Merging::Done(commit)) => self.note_merged(pull, found, commit).await?,
                Ok(Merging::HeadMoved) => ForgeReply::NotYet(HEAD_MOVED.into()),
                // A merge that broke off may have moved the target, so a runner looks before the next.
                Ok(Merging::NotYet(why)) | Err(Setback::Unavailable(why)) => ForgeReply::NotYet(why),
                Err(setback) => return Err(setback.into()),
            },
        })
    }

    /// Gitea leaves one open whose merge is cut off after its push, and then never merges it.
    async fn close_as_merged(&mut self, pull: Pull, found: PullRequest, commit: &str) -> Result<ForgeReply> {
        let (remote, number, head) = (pull.remote.clone(), found.number, found.head.clone());
        let text = format!("`{}` has all of this at {commit}, so nothing is left to merge.", pull.target);
        put_comment(&*self.forge(&remote).await?, number, FOUND_MARK, &text).await?;

        // The close must follow the note, since one that is seen on the forge drops the task.
        let mut work = self.plane.begin().await?;
        work.note_sighting(&pull, &PullRequest { state: PullState::Merged(commit.to_owned()), ..found }).await?;
        work.send(self.project(), channel_of_remote(&remote), Errand::ClosePullRequest { remote, number, head });
        work.commit().await?;
        Ok(ForgeReply::Done { url: pull.url, commit: Some(commit.to_owned()) })
    }

    /// Leaves it open if someone has pushed more to it, or a later delivery has taken it up.
    pub(crate) async fn close_pull_request(&mut self, remote: &str, number: u64, head: &str) -> Result<Next> {
        match self.close_if_untouched(remote, number, head).await {
            // It, or its repository, may be gone.
            Ok(()) | Err(Error::NotFound(_) | Error::Outside(Setback::NotFound(_))) => Ok(Next::Nothing),
            Err(error) => Err(error),
        }
    }

    async fn close_if_untouched(&mut self, remote: &str, number: u64, head: &str) -> Result<()> {
        let in_use = self.db().await?.open_pulls(self.project(), remote).await?;
        let forge = self.forge(remote).await?;
        let found = forge.pull_request(number).await?;
        if found.state == PullState::Open && found.head == head && in_use.iter().all(|pull| pull.number != number) {
            forge.close_pull_request(number).await?;
        }
        Ok(())
    }

    async fn note_merged(&self, pull: Pull, found: PullRequest, commit: String) -> Result<ForgeReply> {
        self.note_sighting(&pull, &PullRequest { state: PullState::Merged(commit.clone()), ..found }).await?;
        Ok(ForgeReply::Done { url: pull.url, commit: Some(commit) })
    }
}
