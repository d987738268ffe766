//! The audit log. An entry is committed with the change that it tells of.

use crate::access::{Action, Right, project_or_default};
use crate::words::on_one_line;
use crate::work::Work;
use crate::{AuditEntry, AuditQuery, Caller, ControlPlane, Page, PageRequest, Result};

/// In place of a project.
pub(crate) const INSTALLATION: &str = "";
const MAX_TEXT_CHARS: usize = 500;

/// Programs filter by these words, so none may change.
#[derive(Debug, Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Act {
    UserInvited,
    UserLoggedIn,
    UserPromoted,
    UserDemoted,
    UserRemoved,
    UserLinked,
    PasswordSet,
    PasswordRemoved,
    SignInRefused,
    TokenCreated,
    TokenRevoked,
    ProjectCreated,
    ProjectRemoved,
    MemberSet,
    MemberRemoved,
    SecretSet,
    SecretRemoved,
    AccountSet,
    AccountPaced,
    AccountResumed,
    AccountRemoved,
    DefinitionApplied,
    DefinitionRemoved,
    DefinitionsRefused,
    LessonAdded,
    LessonChanged,
    LessonRevoked,
    PlaybookAdopted,
    PlaybookRestored,
    PlaybookRevoked,
    GoldenTaskAdded,
    GoldenTaskRemoved,
    RepositorySet,
    RepositoryRemoved,
    TrackerSet,
    TrackerRemoved,
    TriggerSet,
    TriggerFired,
    TriggerPaused,
    TriggerResumed,
    TriggerRemoved,
    NotifierSet,
    NotifierRemoved,
    DeploymentRecorded,
    BudgetSet,
    QuotaSet,
    PriceSet,
    PriceRemoved,
    RunStarted,
    RunSteered,
    RunWorkDiscarded,
    WorkStopped,
    StopLifted,
    ShellOpened,
    ShellHandedOver,
    NodeApproved,
    NodeRejected,
    TaskAdded,
    TaskMoved,
    GateOverridden,
    BoardLimitSet,
    InviteCreated,
    InviteRevoked,
    RunnerJoined,
    RunnerDrained,
    RunnerResumed,
    RunnerRemoved,
    GarbageCollected,
    BackupStarted,
    BackupRestored,
    KeyRotated,
    CallForbidden,
}

impl ControlPlane {
    /// `query.project` is as a request names it.
    pub async fn audit_log(
        &self,
        caller: &Caller,
        mut query: AuditQuery,
        page: PageRequest,
    ) -> Result<Page<AuditEntry>> {
        query.project = query.project.map(|project| project_or_default(&project).to_owned());
        caller.authorize(match &query.project {
            Some(project) => Action::In(project, Right::Maintain("read the audit log")),
            None => Action::Administer("read the whole audit log"),
        })?;
        let before = page.number_before()?;
        let entries = self.store.read().await?.audit_before(&query, before, page.limit() + 1).await?;
        Ok(page.cut(entries, |entry| entry.number.to_string()))
    }

    pub async fn record_forbidden_call(&self, caller: &Caller, method: &str, objection: &str) -> Result<()> {
        self.record_alone(caller, Act::CallForbidden, method, objection).await
    }

    /// For what is no one transaction.
    pub(crate) async fn record_alone(&self, caller: &Caller, act: Act, subject: &str, detail: &str) -> Result<()> {
        let mut work = self.begin().await?;
        work.record(caller, INSTALLATION, act, subject, detail).await?;
        work.commit().await
    }
}

impl Work<'_> {
    pub(crate) async fn record(
        &mut self,
        caller: &Caller,
        project: &str,
        act: Act,
        subject: &str,
        detail: &str,
    ) -> Result<()> {
        let entry = AuditEntry {
            project: project.to_owned(),
            principal: caller.principal().to_string(),
            user: caller.user().map(|user| user.name.clone()).unwrap_or_default(),
            token: if let Caller::Person { token, .. } = caller { token.id.clone() } else { String::new() },
            subject: on_one_line(subject, MAX_TEXT_CHARS),
            ..self.entry(act, detail)
        };
        Ok(self.db.insert_audit_entry(&entry).await?)
    }

    /// What an operator did on the control plane's own machine.
    pub(crate) async fn record_own(&mut self, act: Act, detail: &str) -> Result<()> {
        self.record_own_in(INSTALLATION, act, "", detail).await
    }

    /// What Baton did by itself.
    pub(crate) async fn record_own_in(&mut self, project: &str, act: Act, subject: &str, detail: &str) -> Result<()> {
        let entry = AuditEntry {
            project: project.to_owned(),
            subject: on_one_line(subject, MAX_TEXT_CHARS),
            ..self.entry(act, detail)
        };
        Ok(self.db.insert_audit_entry(&entry).await?)
    }

    fn entry(&self, act: Act, detail: &str) -> AuditEntry {
        let principal = baton_engine::Principal::System.to_string();
        AuditEntry {
            time: self.now,
            principal,
            action: act.to_string(),
            detail: on_one_line(detail, MAX_TEXT_CHARS),
            ..AuditEntry::default()
        }
    }
}

pub(crate) fn as_detail(settings: &impl serde::Serialize) -> String {
    serde_json::to_string(settings).unwrap_or_default()
}
