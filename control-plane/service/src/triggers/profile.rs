//! An applied delivery profile that releases on merge, or in batches, has a trigger for that.

use baton_engine::trigger::{CatchUp, Occasion, Terms};
use baton_sop::{Release, UserRole, When};
use baton_store::specs::Starter;
use baton_store::tasks::{Recipe, SopOfTask};
use baton_store::triggers::Manager;

use crate::signals::Topic;
use crate::storage::base_of;
use crate::work::Work;
use crate::{Error, Registered, Result, Shelf, Source, Trigger};

impl Work<'_> {
    /// Fails for a profile whose trigger could not be made.
    pub(crate) async fn check_profile(&mut self, project: &str, profile: Option<&Release>) -> Result<()> {
        let Some(Release { repo: Some(repo), .. }) = profile.filter(|profile| occasion_of(profile).is_some()) else {
            return Ok(());
        };
        if self.db.remote(project, repo).await?.is_none() {
            return Err(Error::NotFound(format!(
                "`release` names the repository `{repo}`: register it with `baton repo add`"
            )));
        }
        match self.db.trigger(project, Release::NAME).await?.is_some_and(|other| other.managed_by.is_none()) {
            true => {
                Err(Error::Refused("`release` needs a trigger's name: first `baton trigger remove release`".into()))
            }
            false => Ok(()),
        }
    }

    /// After the project file has changed. Its runs are `user`'s.
    pub(crate) async fn follow_profile(&mut self, project: &str, user: &str) -> Result<()> {
        let profile = Shelf::default().complete(&mut self.db, project).await?.setting()?.project.release;
        let earlier = self
            .db
            .trigger(project, Release::NAME)
            .await?
            .filter(|trigger| trigger.managed_by == Some(Manager::Release));
        let (Some(occasion), Some(Release { repo: Some(name), branch, .. })) =
            (profile.as_ref().and_then(occasion_of), profile)
        else {
            if let Some(earlier) = earlier {
                self.db.delete_trigger(&earlier).await?;
            }
            return Ok(());
        };
        let source = Source::Registered(Registered { name, revision: branch, pull_request: None });
        let recipe = Recipe {
            sop: SopOfTask::Name(Release::NAME.to_owned()),
            base: base_of(&mut self.db, project, vec![source]).await?,
            highest_role: UserRole::Maintainer,
            starter: Starter { name: user.to_owned(), role: UserRole::Maintainer, ..Starter::default() },
            ..Recipe::default()
        };
        let terms = Terms::new(occasion, CatchUp::default());
        let mut trigger = self.new_trigger(project, Release::NAME.to_owned(), (terms, recipe), earlier.as_ref());
        trigger.managed_by = Some(Manager::Release);
        if let Some(earlier) = earlier {
            trigger.is_paused = earlier.is_paused;
            // The push that changed the profile is one to release too.
            if (&earlier.terms, &earlier.recipe.base) == (&trigger.terms, &trigger.recipe.base) {
                (trigger.due_time, trigger.progress) = (earlier.due_time, earlier.progress);
            }
        }
        self.raise(Topic::Triggers);
        Ok(self.db.put_trigger(&trigger).await?)
    }
}

fn occasion_of(profile: &Release) -> Option<Occasion> {
    match profile.when {
        When::OnMerge => Some(Occasion::Push),
        When::Batched => profile.cron.clone().map(Occasion::Cron),
        When::OnDemand | When::None => None,
    }
}

pub(super) fn check_is_not_of_profile(trigger: &Trigger) -> Result<()> {
    match trigger.managed_by.is_some() {
        true => {
            Err(Error::Refused("that trigger is the project file's: change `release.when` there, or pause it".into()))
        }
        false => Ok(()),
    }
}
