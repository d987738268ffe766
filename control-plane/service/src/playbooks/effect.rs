//! What an adopted version does to real work, and taking it back if that is worse.

use baton_engine::learning::{Effect, EffectClass};
use baton_engine::{Bulletin, BulletinKind};
use baton_store::playbooks::PlaybookVersion;
use baton_store::{Reader, uses};

use super::EVOLUTION;
use crate::audit::Act;
use crate::bulletins::Concern;
use crate::outbox::{Next, Trip};
use crate::work::{Turn, Work};
use crate::{Error, Result};

/// For each side. With attempts that nobody judged, that still leaves the pieces of work that are compared.
const ATTEMPTS_READ: usize = 1000;

pub(super) async fn of(db: &mut Reader, adopted: &PlaybookVersion) -> Result<Effect> {
    let PlaybookVersion { project, role, version, create_time, .. } = adopted;
    let mut work = db.performances_of_role(project, role, *create_time, ATTEMPTS_READ).await?;
    let own = db.uses_after(&uses::of_playbook(project, role, *version), 0, ATTEMPTS_READ).await?;
    work.extend(own.into_iter().map(|own| own.performance).filter(|performance| performance.is_scored));
    Ok(Effect::of(*version, &work))
}

impl Trip<'_> {
    pub(crate) async fn watch_playbook(&mut self, role: &str) -> Result<Next> {
        let (project, mut db) = (self.project(), self.db().await?);
        let adopted = db.latest_playbook(project, role).await?.filter(|latest| latest.experiment.is_some());
        let Some(adopted) = adopted else { return Ok(Next::Nothing) };
        let effect = of(&mut db, &adopted).await?;
        drop(db);
        if effect.class != EffectClass::Regressed {
            return Ok(if effect.is_open() { Next::Again(self.plane.poll_interval) } else { Next::Nothing });
        }
        let mut work = self.plane.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        if work.db.latest_playbook(project, role).await?.as_ref() == Some(&adopted) {
            work.roll_back(&adopted, effect).await?;
        }
        work.commit().await.map(|()| Next::Nothing)
    }
}

impl Work<'_> {
    async fn roll_back(&mut self, adopted: &PlaybookVersion, effect: Effect) -> Result<()> {
        let PlaybookVersion { project, role, version, .. } = adopted;
        let reason = effect.to_string();
        let news = match self.revoke_version(adopted, EVOLUTION, &reason).await {
            Ok(_) => {
                self.record_own_in(project, Act::PlaybookRevoked, role, &format!("version {version} {reason}")).await?;
                format!("Version {version} is rolled back. {reason}")
            }
            Err(Error::Refused(why)) => format!("Version {version} cannot be rolled back, since {why}. {reason}"),
            Err(error) => return Err(error),
        };
        self.announce_playbook(project, role, news, Vec::new()).await
    }

    pub(crate) async fn announce_playbook(
        &mut self,
        project: &str,
        role: &str,
        news: String,
        triggers: Vec<String>,
    ) -> Result<()> {
        let kind = BulletinKind::PlaybookChanged;
        let bulletin = Bulletin::new(kind, format!("{}: {role}", crate::bulletins::headline(kind)), news);
        self.announce(project, Bulletin { role: Some(role.to_owned()), triggers, ..bulletin }, Concern::Maintainers)
            .await
    }
}
