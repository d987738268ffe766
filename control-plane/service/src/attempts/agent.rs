//! What an agent's attempt is given when it is granted: its account, its model and its skills.

use std::collections::BTreeSet;

use baton_engine::placement::Pick;
use baton_engine::{Assignment, NodeKey, Payment, PromptSection};
use baton_sop::{Effort, Permission, Role, Skill};
use baton_store::attempts::{Attempt, Payer};
use baton_store::specs::RunSpec;

use crate::runs::LockedRun;
use crate::work::Work;
use crate::{Error, ModelAccess, Result, accounts, spend};

#[derive(Default)]
pub struct AgentSetting {
    pub runtime: String,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    /// `None` for a runtime that needs no account.
    pub access: Option<ModelAccess>,
    /// With their names.
    pub skills: Vec<(String, Skill)>,
    pub trusts_repository: bool,
    pub task: Option<AgentTask>,
    /// Whether it is the lead agent of a chat.
    pub converses: bool,
    /// Its lessons and its checklist.
    pub memory: Vec<PromptSection>,
    pub may_remember: bool,
}

/// An agent's task as it is now, which a job that was queued long ago cannot know.
pub struct AgentTask {
    pub prompt: Vec<PromptSection>,
    pub may_comment: bool,
    pub may_plan: bool,
    pub thread_cursor: u64,
}

impl Work<'_> {
    /// `None` if its account was held or removed after the offer was made.
    pub(crate) async fn payment_of(&mut self, attempt: &Attempt) -> Result<Option<Payment>> {
        let Some(Pick { account: Some(name), canary, .. }) = &attempt.pick else { return Ok(Some(Payment::Nothing)) };
        let account = self.db.account(&attempt.project, name).await?.filter(|account| account.terms.admits(*canary));
        Ok(account.map(|account| spend::payment_for(account.terms.subscription)))
    }

    pub(super) async fn equip(
        &mut self,
        run: &LockedRun,
        attempt: &mut Attempt,
        assignment: &Assignment,
    ) -> Result<AgentSetting> {
        let pick =
            attempt.pick.clone().ok_or_else(|| Error::Internal("an agent was offered without a runtime".into()))?;
        let process = attempt.ticket().and_then(|ticket| run.pinned.procedure.node(ticket.node).process());
        let mut setting = AgentSetting {
            memory: Vec::new(),
            may_remember: process.is_some_and(|process| process.permissions.contains(&Permission::Memory)),
            runtime: pick.runtime,
            model: pick.choice.model,
            effort: pick.choice.effort,
            access: None,
            skills: self.skills_for(run, assignment).await?,
            trusts_repository: run.pinned.procedure.project.trusts_agent_settings,
            converses: run.pinned.spec.chat().is_some() && attempt.ticket().is_some_and(|it| it.node == NodeKey::FIRST),
            task: self.task_for_agent(run, attempt, assignment).await?,
        };
        if let Some(name) = pick.account {
            let account = self.db.account(&attempt.project, &name).await?;
            let account = account.ok_or_else(|| accounts::no_account(&attempt.project, &name))?;
            setting.access = Some(self.plane.unseal(&account)?);
            setting.model = setting.model.or(account.model);
            attempt.payer = Some(Payer {
                account: name,
                revision: account.revision,
                subscription: account.terms.subscription,
                role: assignment.role.clone(),
                person: run.row.started_by.clone(),
            });
        }
        Ok(setting)
    }

    async fn skills_for(&mut self, run: &LockedRun, assignment: &Assignment) -> Result<Vec<(String, Skill)>> {
        let RunSpec { skills: own, built_in_skills, .. } = &run.pinned.spec;
        let mut named: BTreeSet<_> = assignment.skills.iter().flatten().map(String::as_str).collect();
        let takes_all = named.remove(Role::ALL_SKILLS) || assignment.skills.is_none();
        let mut skills = Vec::new();
        for name in &named | &own.keys().map(String::as_str).collect() {
            let digest = own.get(name).or(built_in_skills.get(name));
            let digest = digest.ok_or_else(|| crate::runs::no_skill(&assignment.role, name, own))?;
            let skill = Skill::load(name, &self.db.definition(&run.row.project, digest).await?)?.value;
            if named.contains(name) || skill.for_role.as_ref().map_or(takes_all, |role| *role == assignment.role) {
                skills.push((name.to_owned(), skill));
            }
        }
        Ok(skills)
    }
}
