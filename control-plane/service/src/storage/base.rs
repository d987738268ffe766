//! The workspace that a run starts from, and the holders that keep its history.

use std::collections::BTreeSet;

use baton_engine::{Checkout, Workspace};
use baton_store::specs::Base;

use super::SCRATCH_REPOSITORY;
use super::history::no_bundle;
use crate::work::Work;
use crate::{Error, Origin, Result};

/// Git's name for a tree without files.
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

impl Work<'_> {
    /// Fills in the trees, and returns the holders, which stay until the commit.
    pub(crate) async fn claim_base(&mut self, project: &str, base: &mut Base) -> Result<BTreeSet<String>> {
        let mut holders = BTreeSet::new();
        let is_fetched = |path: &str| base.homes.get(path).is_some_and(|home| home.fetched.is_some());
        let is_known = |checkout: &&mut Checkout| {
            !checkout.commit.is_empty() || (!is_fetched(&checkout.path) && checkout.repository != SCRATCH_REPOSITORY)
        };
        let mut checkouts: Vec<_> =
            base.workspace.0.iter_mut().filter(is_known).chain(&mut base.extras.submodules).collect();
        // That is the order of locking.
        checkouts.sort_by_key(|checkout| checkout.repository.clone());
        for checkout in checkouts {
            self.claim_commit(project, checkout, &mut holders).await?;
        }
        if base.workspace.0.is_empty() {
            let (path, repository, tree) = (".".into(), SCRATCH_REPOSITORY.into(), EMPTY_TREE.into());
            base.workspace = Workspace(vec![Checkout { path, repository, tree, ..Checkout::default() }]);
        }
        if let Some(Origin { runner, .. }) = &base.origin {
            let missing = || Error::NotFound(format!("the fleet has no runner with the id `{runner}`"));
            self.db.runner(runner).await?.ok_or_else(missing)?;
        }
        Ok(holders)
    }

    /// Fills in the tree, and adds the holders that keep the commit's history.
    pub(crate) async fn claim_commit(
        &mut self,
        project: &str,
        checkout: &mut Checkout,
        holders: &mut BTreeSet<String>,
    ) -> Result<()> {
        let Checkout { repository, commit, .. } = &*checkout;
        if self.db.leave_repository_to_runs(project, repository).await? {
            holders.insert(repository.clone());
        }
        let held = self.db.bundle_of_project(project, repository, commit).await?;
        let held = held.filter(|held| held.bundle.repository == *repository).ok_or_else(|| no_bundle(commit))?;
        if held.holder != *repository {
            // Another run's snapshot, which builds on all that that run holds.
            self.db
                .lock_run(&held.holder)
                .await?
                .filter(|run| !run.snapshots_removed)
                .ok_or_else(|| no_bundle(commit))?;
            holders.extend(self.db.holders_of_work(&held.holder).await?);
        }
        checkout.tree = held.bundle.tree;
        Ok(())
    }
}
