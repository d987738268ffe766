//! Has the forge merge a pull request, so that its branch's rules hold.

use std::collections::BTreeMap;

use baton_engine::ForgeReply;
use baton_integrations::{Merging, PullRequest, PullState};

use super::watch::heads_of;
use crate::outbox::Trip;
use crate::{Error, Pull, PullStanding, Result, RunView};

const HEAD_MOVED: &str = "its head is not the commit that was checked";

impl Trip<'_> {
    pub(super) async fn merge(
        &mut self,
        run: &RunView,
        heads: &BTreeMap<String, String>,
    ) -> Result<Option<ForgeReply>> {
        let mut db = self.db().await?;
        let (known, deliveries) = (db.pulls_of_family(&run.row.family).await?, db.deliveries(&run.row.family).await?);
        drop(db);
        let mut first = None;
        for (path, head) in heads {
            let has_it = |pull: &&Pull| pull.path == *path && heads_of(pull, &deliveries).contains(head);
            let pull =
                known.iter().rfind(has_it).ok_or_else(|| Error::Refused("its pull request is not known".into()))?;
            match self.merge_one(pull, head).await? {
                done @ ForgeReply::Done { .. } => first = first.or(Some(done)),
                other => return Ok(Some(other)),
            }
        }
        Ok(first)
    }

    async fn merge_one(&mut self, known: &Pull, head: &str) -> Result<ForgeReply> {
        let (pull, found) = self.refresh(known).await?;
        let commit = match pull.state {
            PullStanding::Merged => pull.merge_commit,
            PullStanding::Closed => return Ok(ForgeReply::Failed(format!("{} was closed", pull.url))),
            PullStanding::Open if found.into != known.target => {
                return Ok(ForgeReply::Failed(format!("someone has pointed {} at `{}`", pull.url, found.into)));
            }
            PullStanding::Open if found.head != head => return Ok(ForgeReply::NotYet(HEAD_MOVED.into())),
            PullStanding::Open => match self.forge(&pull.remote).await?.merge(&found).await? {
                Merging::HeadMoved => return Ok(ForgeReply::NotYet(HEAD_MOVED.into())),
                Merging::NotYet(why) => return Ok(ForgeReply::NotYet(why)),
                Merging::Done(commit) => {
                    self.note_sighting(&pull, &PullRequest { state: PullState::Merged(commit.clone()), ..found })
                        .await?;
                    commit
                }
            },
        };
        Ok(ForgeReply::Done { url: pull.url, commit: Some(commit) })
    }
}
