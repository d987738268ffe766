//! A role's playbook is its file, its own skills, and what evolution has done to its lessons. Each change to one of
//! these is a version.

mod effect;
mod files;
mod record;
mod revoked;
mod steer;

use baton_engine::learning::Effect;
use baton_store::playbooks::PlaybookVersion;
use baton_store::{Reader, uses};

pub use self::files::PlaybookFiles;
pub(crate) use self::files::texts_of;
pub(crate) use self::record::{EVOLUTION, Shelved, Step};
pub(crate) use self::revoked::{RevokedFiles, revoked_twin};
use crate::access::{Action, Right, project_or_default};
use crate::words::{check_name, refuse_near_miss};
use crate::{Caller, ControlPlane, Error, ExperimentView, Page, PageRequest, Result, Shelf};

/// For the errands that call no outside service.
pub(crate) const CHANNEL: &str = "learning";

pub struct PlaybookView {
    pub version: PlaybookVersion,
    /// Both only for one that evolution has adopted.
    pub evidence: Option<ExperimentView>,
    pub effect: Option<Effect>,
}

impl ControlPlane {
    /// Newest first.
    pub async fn playbook_versions(
        &self,
        caller: &Caller,
        project: &str,
        role: &str,
        page: PageRequest,
    ) -> Result<Page<PlaybookView>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadDefinitions))?;
        let (mut db, mut views) = (self.store.read().await?, Vec::new());
        version_of(&mut db, project, role, None).await?;
        let newest = page.number_before()?.saturating_sub(1).try_into().unwrap_or(u32::MAX);
        for version in db.playbooks(project, role, newest, page.limit() + 1).await? {
            views.push(PlaybookView::of(&mut db, version).await?);
        }
        Ok(page.cut(views, |last| last.version.version.to_string()))
    }

    /// Without a number, the latest. Its diff is from the one before.
    pub async fn playbook(
        &self,
        caller: &Caller,
        project: &str,
        role: &str,
        number: Option<u32>,
    ) -> Result<(PlaybookView, PlaybookFiles)> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadDefinitions))?;
        let mut db = self.store.read().await?;
        let version = version_of(&mut db, project, role, number).await?;
        let before = db.playbooks(project, role, version.version - 1, 1).await?.pop().map(|before| before.content);
        let files = PlaybookFiles::of(&mut db, project, role, before.as_ref(), &version.content).await?;
        Ok((PlaybookView::of(&mut db, version).await?, files))
    }
}

impl PlaybookView {
    async fn of(db: &mut Reader, version: PlaybookVersion) -> Result<Self> {
        let experiment = match &version.experiment {
            Some(run) => db.experiment(run).await?,
            None => None,
        };
        let Some(experiment) = experiment else {
            return Ok(Self { version, evidence: None, effect: None });
        };
        let (evidence, effect) = (ExperimentView::of(db, experiment).await?, effect::of(db, &version).await?);
        Ok(Self { version, evidence: Some(evidence), effect: Some(effect) })
    }
}

/// Without a number, the latest.
pub(crate) async fn version_of(
    db: &mut Reader,
    project: &str,
    role: &str,
    number: Option<u32>,
) -> Result<PlaybookVersion> {
    let Some(latest) = db.latest_playbook(project, role).await? else {
        check_role_name(db, project, role).await?;
        let remedy = format!("write .baton/roles/{role}.md, and publish it with `baton apply`");
        return Err(Error::NotFound(format!("the role `{role}` has no playbook of the project's own: {remedy}")));
    };
    let number = number.unwrap_or(latest.version);
    let found = db.playbooks(project, role, number, 1).await?.pop().filter(|found| found.version == number);
    found.ok_or_else(|| Error::NotFound(format!("the versions of `{role}` go from 1 to {}", latest.version)))
}

/// What its uses are recorded under. One that restores it, or that it restores, is the same playbook.
pub(crate) async fn sources_of(db: &mut Reader, version: &PlaybookVersion) -> Result<Vec<String>> {
    let PlaybookVersion { project, role, content, .. } = version;
    let all = db.playbooks(project, role, u32::MAX, usize::MAX).await?;
    let same = all.into_iter().filter(|other| other.content == *content);
    Ok(same.map(|other| uses::of_playbook(project, role, other.version)).collect())
}

pub(crate) async fn check_role_name(db: &mut Reader, project: &str, name: &str) -> Result<()> {
    check_name("a role", name)?;
    refuse_near_miss("role", name, &Shelf::default().complete(db, project).await?.roles)
}
