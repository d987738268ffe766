//! One repository's part of a delivery.

use baton_proto::v1::{Checkout, DeliverJob, DeliveredCommit, DeliveryAct, Destination, GitOrigin, Lfs};
use baton_workspace::{Author, Credentials, Delivery, Earlier, LocalRepository, Merged, Origin, Prepared, RUN_TRAILER};

use super::built_in::folder_of;
use super::history::{History, checkouts, commit_at};
use super::{Attempt, Error, Result};

pub(super) struct Parcel<'a> {
    pub input: &'a Checkout,
    attempt: &'a Attempt,
    job: &'a DeliverJob,
    history: History<'a>,
    destination: Destination,
    origin: Option<Origin>,
    /// As the control plane names it.
    first_base: &'a str,
    /// These as git does.
    base: String,
    snapshot: String,
}

pub(super) enum Step {
    Nothing,
    Ready(Push),
    Conflict {
        branch: String,
        files: Vec<String>,
        with_markers: Merge,
    },
    /// The target would get files that the checks have not seen.
    Unverified(Merge),
}

#[derive(Default)]
pub(super) struct Push {
    pub commit: String,
    pub previous: Option<String>,
    /// False if the branch is there already.
    pub is_new: bool,
    /// The target's commit, if a merge by the forge would add nothing to it.
    found_in: Option<String>,
}

/// The work with a branch merged in.
pub(super) struct Merge {
    commit: String,
    /// That branch's commit, if it is the target.
    new_base: Option<String>,
}

pub(super) fn origin_of(GitOrigin { url, user, token, ssh_key, host_key }: GitOrigin) -> Result<Origin> {
    Ok(Origin::new(&url, Credentials { user, token, ssh_key, host_key })?)
}

impl<'a> Parcel<'a> {
    pub async fn open(attempt: &'a Attempt, job: &'a DeliverJob, input: &'a Checkout) -> Result<Self> {
        let history = attempt.history(&input.repository_id).await?;
        let mut destination = job.destinations.get(&input.path).cloned().unwrap_or_default();
        let first_base = commit_at(checkouts(&attempt.plan.base), input)?;
        let mut wanted = vec![first_base, &input.commit];
        wanted.extend(destination.earlier.iter().flat_map(|earlier| [earlier.snapshot.as_str(), &earlier.commit]));
        let mut commits = history.fetch(&wanted).await?.into_iter();
        let (base, snapshot) = (commits.next().unwrap_or_default(), commits.next().unwrap_or_default());
        if let Some(earlier) = &mut destination.earlier {
            earlier.snapshot = commits.next().unwrap_or_default();
        }

        let base = if input.new_base.is_empty() { base } else { input.new_base.clone() };
        let origin = destination.origin.take().map(origin_of).transpose()?;
        Ok(Self { input, attempt, job, history, destination, origin, first_base, base, snapshot })
    }

    fn is_left_to_forge(&self) -> bool {
        !self.destination.pull_request_branch.is_empty()
    }

    fn is_direct_merge(&self) -> bool {
        self.job.act() == DeliveryAct::Merge && !self.is_left_to_forge()
    }

    /// The one to push to.
    fn branch(&self) -> &str {
        match self.job.act() {
            DeliveryAct::Merge if self.is_left_to_forge() => &self.destination.pull_request_branch,
            DeliveryAct::Merge => &self.destination.target,
            _ => &self.job.branch,
        }
    }

    pub async fn prepare(&self) -> Result<Step> {
        if self.job.act() == DeliveryAct::TakeIn {
            let tip = self.tip_of(&self.job.branch).await?;
            return Ok(tip.map_or(Step::Nothing, |commit| Step::Ready(Push { commit, ..Push::default() })));
        }
        let push = match self.prepare_commit().await? {
            Prepared::Nothing => return Ok(Step::Nothing),
            Prepared::Conflicts { files, tree, tip } => {
                let (branch, with_markers) = (self.branch().to_owned(), self.joined(&tree, tip).await?);
                return Ok(Step::Conflict { branch, files, with_markers });
            }
            Prepared::There { commit, previous } => Push { commit, previous, ..Push::default() },
            Prepared::New { commit, tip } => Push { commit, previous: tip, is_new: true, found_in: None },
        };
        self.check_markers().await?;
        self.check_default_branch().await?;
        let obstacle = match (self.job.act(), &push.previous) {
            (DeliveryAct::Merge, _) if self.is_left_to_forge() => return self.step_for_forge(push).await,
            (DeliveryAct::Merge, Some(tip)) if push.is_new => self.obstacle_to_merge(&push.commit, tip).await?,
            (DeliveryAct::Merge, None) if push.is_new => return Err(self.no_target()),
            (DeliveryAct::Propose, _) => {
                let (step, _) = self.merge_with_target(&push.commit).await?;
                step.filter(|_| self.job.minds_conflicts)
            }
            _ => None,
        };
        Ok(obstacle.unwrap_or(Step::Ready(push)))
    }

    async fn prepare_commit(&self) -> Result<Prepared> {
        let author = self.job.author.clone().unwrap_or_default();
        let earlier = self.destination.earlier.as_ref();
        let delivery = Delivery {
            base: &self.base,
            snapshot: &self.snapshot,
            branch: self.branch(),
            is_shared: self.is_direct_merge(),
            message: &self.signed(self.job.message.trim()),
            author: &Author { name: author.name, email: author.email },
            origin: self.origin.as_ref(),
            earlier: earlier.map(|earlier| Earlier { snapshot: &earlier.snapshot, commit: &earlier.commit }),
        };
        Ok(self.history.mirror.prepare(&delivery).await?)
    }

    async fn obstacle_to_merge(&self, commit: &str, tip: &str) -> Result<Option<Step>> {
        let tree = self.history.mirror.tree_of(commit).await?;
        match self.is_verified(&tree) {
            true => Ok(None),
            false => Ok(Some(Step::Unverified(self.joined(&tree, tip.to_owned()).await?))),
        }
    }

    async fn step_for_forge(&self, push: Push) -> Result<Step> {
        let mirror = &self.history.mirror;
        // A person has pushed to the pull request. The run takes that in first, and then comes here again.
        if mirror.tree_of(&push.commit).await? != self.input.tree {
            return Ok(Step::Ready(push));
        }
        let (conflict, merged) = self.merge_with_target(&push.commit).await?;
        if let Some(conflict) = conflict {
            return Ok(conflict);
        }
        let tree = mirror.tree_of(&merged.commit).await?;
        Ok(match &merged.new_base {
            Some(tip) if mirror.tree_of(tip).await? == tree => Step::Ready(Push { found_in: merged.new_base, ..push }),
            _ if self.is_verified(&tree) => Step::Ready(push),
            _ => Step::Unverified(merged),
        })
    }

    /// Also returns the conflict, if there is one.
    async fn merge_with_target(&self, head: &str) -> Result<(Option<Step>, Merge)> {
        let branch = self.destination.target.clone();
        let tip = self.tip_of(&branch).await?.ok_or_else(|| self.no_target())?;
        let Merged { commit, conflicts: files } = self.history.mirror.merge(head, std::slice::from_ref(&tip)).await?;
        let merged = || Merge { commit: commit.clone(), new_base: Some(tip.clone()) };
        Ok(((!files.is_empty()).then(|| Step::Conflict { branch, files, with_markers: merged() }), merged()))
    }

    async fn joined(&self, tree: &str, tip: String) -> Result<Merge> {
        let message = self.signed(&format!("Merge {}", self.branch()));
        let commit = self.history.mirror.join(tree, [&self.snapshot, &tip], &message).await?;
        Ok(Merge { commit, new_base: self.is_direct_merge().then_some(tip) })
    }

    fn is_verified(&self, tree: &str) -> bool {
        self.job.verified.is_none() || self.as_verified().tree == tree
    }

    pub fn as_verified(&self) -> Checkout {
        let verified = checkouts(&self.job.verified).iter().find(|checkout| checkout.path == self.input.path);
        verified.unwrap_or(self.input).clone()
    }

    async fn check_markers(&self) -> Result<()> {
        match &self.history.mirror.files_with_markers(&self.base, &self.snapshot).await?[..] {
            [] => Ok(()),
            [file, ..] => Err(Error::Failed(format!("`{}` still has the markers of a conflict", self.path_of(file)))),
        }
    }

    /// Only the repository itself knows for sure which branch that is.
    async fn check_default_branch(&self) -> Result<()> {
        let Destination { default_branch_objection: objection, needs_base_on_default_branch, target, .. } =
            &self.destination;
        let Some(origin) = self.origin.as_ref().filter(|_| !objection.is_empty() || *needs_base_on_default_branch)
        else {
            return Ok(());
        };
        let changed = if self.job.act() == DeliveryAct::Merge { target } else { self.branch() };
        if self.history.mirror.list(origin, &[]).await?.default_branch.is_some_and(|default| default != changed) {
            return Ok(());
        }
        if !objection.is_empty() {
            return Err(Error::Failed(format!("`{changed}` is the default branch, and {objection}")));
        }
        let first_base = self.history.fetch(&[self.first_base]).await?.remove(0);
        match self.tip_of(changed).await? {
            Some(tip) if self.history.mirror.is_ancestor(&first_base, &tip).await? => Ok(()),
            _ => Err(Error::Failed(format!(
                "the run started from commits that `{changed}` lacks, and only a maintainer's run may bring those in: \
                 start it from `{changed}`, or deliver a pull request"
            ))),
        }
    }

    /// Returns false if the branch has moved from `tip`.
    pub async fn publish(&self, commit: &str, tip: Option<&str>) -> Result<bool> {
        let Some(origin) = &self.origin else { return Ok(true) };
        // First, so that the branch never points to a content that is not there.
        self.send_lfs_contents(origin).await?;
        Ok(self.history.mirror.publish(origin, self.branch(), commit, tip).await?)
    }

    async fn send_lfs_contents(&self, origin: &Origin) -> Result<()> {
        if self.attempt.lfs() == Lfs::Unspecified {
            return Ok(());
        }
        let digests = self.history.mirror.new_lfs_digests(&self.base, &self.snapshot).await?;
        if digests.is_empty() {
            return Ok(());
        }
        let Origin::Path(path) = origin else {
            let problem = "the work changes files in Git LFS, whose contents Baton does not send to a server";
            return Err(Error::Failed(format!("{problem}: take it with `baton pull`, and push it yourself")));
        };
        let gone = || Error::Failed(format!("there is no repository at {} any more", path.display()));
        let repository = LocalRepository::around(path).await?.ok_or_else(gone)?;
        for digest in digests {
            self.attempt.download_lfs_object(&repository, &digest).await?;
        }
        Ok(())
    }

    pub fn delivered(&self, Push { commit, previous, found_in, .. }: &Push) -> DeliveredCommit {
        DeliveredCommit {
            path: self.input.path.clone(),
            commit: commit.clone(),
            previous: previous.clone().unwrap_or_default(),
            branch: self.branch().to_owned(),
            left_to_forge: self.is_left_to_forge(),
            found_in: found_in.clone().unwrap_or_default(),
        }
    }

    pub async fn store_delivered(&self, commit: &str) -> Result<Checkout> {
        self.store(commit, self.input.new_base.clone()).await
    }

    pub async fn store_merge(&self, Merge { commit, new_base }: &Merge) -> Result<Checkout> {
        self.store(commit, new_base.as_ref().unwrap_or(&self.input.new_base).clone()).await
    }

    /// Its bundle needs none of the run's snapshots, so whoever pulls a delivery gets none.
    async fn store(&self, commit: &str, new_base: String) -> Result<Checkout> {
        let tree = self.history.mirror.tree_of(commit).await?;
        if commit != self.first_base {
            self.history.store(commit, &tree, &[self.first_base]).await?;
        }
        Ok(Checkout { commit: commit.to_owned(), tree, new_base, ..self.input.clone() })
    }

    pub fn path_of(&self, file: &str) -> String {
        folder_of(self.input) + file
    }

    async fn tip_of(&self, branch: &str) -> Result<Option<String>> {
        let Some(origin) = &self.origin else { return Ok(None) };
        Ok(self.history.mirror.fetch_branch(origin, branch, &self.base).await?)
    }

    fn no_target(&self) -> Error {
        let place = self.origin.as_ref().map(|origin| origin.place().display().to_string()).unwrap_or_default();
        Error::Failed(format!(
            "{place} has no branch `{}`: push it, or name another with `into`",
            self.destination.target
        ))
    }

    fn signed(&self, message: &str) -> String {
        format!("{message}\n\n{RUN_TRAILER}: {}", self.attempt.plan.run)
    }
}
