//! A granted attempt as the plan that its runner receives.

use baton_engine::{Ancestor, Assignment, ProcessJob, Program, PromptSection};
use baton_proto::v1;
use baton_proto::v1::{plan, process_job};
use baton_service::{AgentSetting, AgentTask, Grant, GrantedJob, SandboxSetting};
use baton_sop::{Declared, HostRule, McpServer, Network, Sandbox, Script, Skill, ToolKind, ValueType};

use super::ToProto;
use super::delivery::{deliver_job, fetch_job};

impl ToProto for Grant {
    type Message = v1::Grant;

    fn into_proto(self) -> v1::Grant {
        let job = match self.job {
            GrantedJob::Process(process, setting) => plan::Job::Process(process_job(*process, *setting)),
            GrantedJob::Merge { parents } => plan::Job::Merge(v1::MergeJob { parents: parents.into_proto() }),
            GrantedJob::Diff { parents } => plan::Job::Diff(v1::DiffJob { parents: parents.into_proto() }),
            GrantedJob::Deliver(job, target) => plan::Job::Deliver(deliver_job(*job, *target)),
            GrantedJob::Fetch(wanted, target) => plan::Job::Fetch(fetch_job(&wanted, *target)),
        };
        let plan = v1::Plan {
            project: self.project,
            run: self.run,
            node: self.node.unwrap_or_default(),
            number: self.number.unwrap_or_default(),
            base: Some(self.base.into_proto()),
            first_base: self.first_base.into_proto(),
            extras: Some(self.extras.into_proto()),
            traceparent: self.traceparent,
            job: Some(job),
        };
        v1::Grant { lease: Some(self.lease.into_proto()), plan: Some(plan) }
    }
}

fn process_job(job: ProcessJob, setting: SandboxSetting) -> v1::ProcessJob {
    let SandboxSetting {
        agent: agent_setting,
        accounts,
        secrets,
        project_network,
        allows_any_path,
        cache_key,
        time_left,
        attachments,
        hides_other_commits,
    } = setting;
    let image_credentials = secrets.image_credentials.unwrap_or_default();
    let api_secret = secrets.api_secret.unwrap_or_default();
    let program = match job.program {
        Program::Script(script) => process_job::Program::Script(script.into_proto()),
        Program::Agent(assignment) => process_job::Program::Agent(agent(*assignment, agent_setting)),
        Program::Probe(probe) => process_job::Program::Probe(v1::Probe {
            runtimes: probe.runtimes.into_iter().collect(),
            accounts: accounts.into_iter().map(|(name, access)| (name, access.into_proto())).collect(),
        }),
    };
    v1::ProcessJob {
        input: Some(job.input.into_proto()),
        head: job.head.into_proto(),
        program: Some(program),
        setup: job.setup.into_proto(),
        env: job.env,
        sandbox: Some(v1::SandboxSpec { allows_any_path, ..sandbox_spec(job.sandbox, project_network) }),
        secrets: Some(v1::SecretValues { variables: secrets.variables, image_credentials, api_secret }),
        cache: Some(v1::Cache { key: cache_key, patterns: job.cache }),
        timeout: Some(job.timeout.into_proto()),
        keep_changes: job.keep_changes,
        artifacts: job.artifacts,
        ancestors: job.ancestors.into_proto(),
        feedback: job.feedback,
        conflicts: job.conflicts,
        outputs: job.outputs.into_iter().map(declared_output).collect(),
        time_left: time_left.into_proto(),
        attachments: attachments.into_proto(),
        hides_other_commits,
        terminal: job.terminal.map(|it| v1::Terminal { user: it.user, size: Some(it.size.into_proto()) }),
    }
}

fn declared_output((name, Declared { kind, description, default }): (String, Declared)) -> v1::DeclaredOutput {
    let json_type = match kind {
        ValueType::String => "string",
        ValueType::Number => "number",
        ValueType::Boolean => "boolean",
        ValueType::List => "array",
        ValueType::Object => "object",
    };
    v1::DeclaredOutput { name, json_type: json_type.to_owned(), description, required: default.is_none() }
}

fn agent(assignment: Assignment, setting: AgentSetting) -> v1::Agent {
    let section = |PromptSection { title, text, rank }| v1::PromptSection { title, text, rank };
    let skill = |(name, Skill { description, instructions, .. })| v1::Skill { name, description, instructions };
    let mut prompt = assignment.prompt;
    let task = setting.task.map(|AgentTask { prompt: of_task, may_comment, may_plan, thread_cursor }| {
        prompt.extend(of_task);
        v1::AgentTask { may_comment, may_plan, thread_cursor }
    });
    prompt.extend(setting.memory);
    v1::Agent {
        may_remember: setting.may_remember,
        runtime: setting.runtime,
        model: setting.model.unwrap_or_default(),
        effort: setting.effort.map(|effort| effort.to_string()).unwrap_or_default(),
        access: setting.access.into_proto(),
        skills: setting.skills.into_iter().map(skill).collect(),
        trusts_repository: setting.trusts_repository,
        converses: setting.converses,
        role_prompt: assignment.role_prompt,
        task,
        subject: assignment.subject,
        has_criteria: assignment.has_criteria,
        criteria: assignment.criteria,
        must_execute: assignment.must_execute,
        prompt: prompt.into_iter().map(section).collect(),
        conversation: assignment.conversation.into_proto(),
        owes_verdict: assignment.owes_verdict,
        mcp_servers: assignment.mcp_servers.into_iter().map(|(name, server)| (name, server.into_proto())).collect(),
        denied_tools: assignment.denied_tools.into_iter().map(ToProto::into_proto).collect(),
        silence: Some(assignment.silence.into_proto()),
    }
}

same_variants!(ToolKind { Shell, Edit, Web, Subagents, Ask, Comment, Plan });

impl ToProto for McpServer {
    type Message = v1::McpServer;

    fn into_proto(self) -> v1::McpServer {
        match self {
            Self::Program { command, env } => v1::McpServer { command, env, ..Default::default() },
            Self::Remote { url, token } => {
                v1::McpServer { url, token_variable: token.unwrap_or_default(), ..Default::default() }
            }
        }
    }
}

impl ToProto for Script {
    type Message = v1::Script;

    fn into_proto(self) -> v1::Script {
        v1::Script { text: self.text, interpreter: self.interpreter }
    }
}

impl ToProto for Ancestor {
    type Message = v1::Ancestor;

    fn into_proto(self) -> v1::Ancestor {
        v1::Ancestor {
            node: self.node,
            reference: self.reference,
            workspace: Some(self.workspace.into_proto()),
            artifacts: self.artifacts.into_proto(),
        }
    }
}

/// As for someone on the runner's own machine.
pub fn sandbox_spec(sandbox: Sandbox, project_network: Option<Network>) -> v1::SandboxSpec {
    v1::SandboxSpec {
        cpu_millis: sandbox.cpu_millis.unwrap_or(0),
        memory_bytes: sandbox.memory_bytes.unwrap_or(0),
        pids: sandbox.pids.unwrap_or(0),
        disk_bytes: sandbox.disk_bytes.unwrap_or(0),
        log_bytes: sandbox.log_bytes.unwrap_or(0),
        network: Some(network(sandbox.network)),
        project_network: project_network.map(network),
        image: sandbox.image.map(|image| image.name).unwrap_or_default(),
        allows_any_path: true,
    }
}

pub fn network(Network { open, hosts }: Network) -> v1::Network {
    let rule = |HostRule { host, subdomains, port }| v1::HostRule { host, subdomains, port: port.unwrap_or(0).into() };
    v1::Network { open, hosts: hosts.into_iter().map(rule).collect() }
}
