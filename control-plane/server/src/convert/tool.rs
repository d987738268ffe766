//! The calls of an agent's tools.

use baton_proto::v1;
use baton_proto::v1::use_tool_request::Tool;
use baton_service::{Brief, MemoryTool, Proposal, TaskTool};
use baton_sop::TaskType;
use tonic::Status;

use super::task::link_kind;
use super::{FromNumber, new_lesson};

pub(crate) enum AgentTool {
    Task(TaskTool),
    Memory(MemoryTool),
}

pub(crate) fn agent_tool(tool: Option<Tool>) -> Result<AgentTool, Status> {
    Ok(match tool {
        None => AgentTool::Task(TaskTool::Read),
        Some(Tool::Comment(text)) => AgentTool::Task(TaskTool::Comment(text)),
        Some(Tool::SetCriteria(given)) => AgentTool::Task(TaskTool::SetCriteria(given.criteria)),
        Some(Tool::Propose(given)) => AgentTool::Task(TaskTool::Propose(proposal(given)?)),
        Some(Tool::SearchMemory(words)) => AgentTool::Memory(MemoryTool::Search(words)),
        Some(Tool::Remember(given)) => AgentTool::Memory(MemoryTool::Remember(new_lesson(given))),
    })
}

fn proposal(given: v1::TaskProposal) -> Result<Proposal, Status> {
    let (r#type, relation) = (TaskType::from_number(given.r#type).unwrap_or_default(), link_kind(given.relation)?);
    let v1::TaskProposal { title, description, criteria, blocked_by, .. } = given;
    Ok(Proposal { brief: Brief { r#type, title, description, criteria, ..Brief::default() }, blocked_by, relation })
}
