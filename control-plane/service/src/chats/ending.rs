//! What a turn leaves: its snapshot, its reply, and what its SOP's outputs ask for.

use std::collections::{BTreeMap, BTreeSet};

use baton_engine::{NodeKey, NodeState, NodeStatus, Resumption, RunStatus};
use baton_store::chats::TurnTerms;
use baton_store::specs::Starter;
use baton_store::tasks::{Recipe, SopOfTask};
use serde::Deserialize;

use crate::access::narrowed;
use crate::signals::Topic;
use crate::work::Work;
use crate::{Brief, Caller, Chat, ChatTurn, Error, Result, Run, TurnState};

/// An agent that delegates again and again waits for a person after so many.
const MAX_UNPROMPTED_TURNS: u32 = 5;
const FILES: &str = "files";
/// An archive of a folder with nothing in it.
const EMPTY_FOLDER_BYTES: u64 = 1536;

/// Those of the SOP `chat`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outputs {
    /// For the agent's next turn.
    news: String,
    delivery: Option<Delivery>,
}

#[derive(Deserialize)]
struct Delivery {
    sop: String,
    title: String,
    description: String,
}

impl Work<'_> {
    /// For one that has had no run. The next turn has its message, but a stopped one's only if its own speaker steers.
    pub(super) async fn pass_over(
        &mut self,
        chat: &Chat,
        turn: ChatTurn,
        state: TurnState,
        problem: String,
    ) -> Result<()> {
        let next = self.db.open_chat_turns(&chat.id).await?.into_iter().find(|other| !other.is_to_stop);
        let is_kept = !turn.is_to_stop || next.is_some_and(|next| next.speaker == turn.speaker);
        let silent = ChatTurn { number: turn.number, ..ChatTurn::default() };
        let carryover = self.carryover_with(chat, if is_kept { &turn } else { &silent }).await?;
        self.raise(Topic::Chats);
        Ok(self.db.put_chat_turn(chat, &ChatTurn { state, problem, carryover, ..turn }).await?)
    }

    /// With a `problem`, that is why what it asks for cannot be done.
    pub(super) async fn end_turn(
        &mut self,
        chat: &mut Chat,
        mut turn: ChatTurn,
        run: Run,
        problem: Option<String>,
    ) -> Result<()> {
        let nodes = self.db.all_nodes(&run.id).await?;
        let resumption = self.plane.pins.of(&mut self.db, &run).await?.engine(&run).resumption(&nodes);
        turn.state = state_after(&run);
        let has_heard = resumption.conversation != turn.carryover.resumption.conversation;
        if has_heard || turn.state == TurnState::Answered {
            turn.carryover.unheard.clear();
        }
        let conversation = resumption.conversation.as_ref().filter(|_| has_heard);
        turn.reply = conversation.map(|it| it.last_words.clone()).unwrap_or_default();
        turn.files = files_of(&nodes);
        (turn.carryover.resumption, turn.carryover.run) = (resumption, Some(run.id.clone()));

        let Outputs { news, delivery } = match &problem {
            Some(_) => serde_json::from_value(run.state.outputs.clone().into()).unwrap_or_default(),
            None => serde_json::from_value(run.state.outputs.clone().into()).map_err(|error| {
                Error::Invalid(format!("the outputs of the SOP `{}` are of no use: {error}", run.sop))
            })?,
        };
        if let Some(delivery) = delivery.filter(|_| problem.is_none() && !turn.is_to_stop) {
            chat.task = Some(self.deliver_work(chat, &turn, &run, delivery).await?);
            self.db.update_chat(chat).await?;
        }
        turn.problem = problem.or(failure_in(&run, &nodes)).unwrap_or_default();
        turn.carryover.unheard += &preamble(&turn, &news);
        self.db.put_chat_turn(chat, &turn).await?;
        self.raise(Topic::Chats);
        if news.trim().is_empty() { Ok(()) } else { self.go_on_unprompted(chat, turn).await }
    }

    async fn go_on_unprompted(
        &mut self,
        chat: &mut Chat,
        ChatTurn { speaker, terms, is_to_stop, .. }: ChatTurn,
    ) -> Result<()> {
        if is_to_stop
            || terms.unprompted >= MAX_UNPROMPTED_TURNS
            || !self.db.open_chat_turns(&chat.id).await?.is_empty()
        {
            return Ok(());
        }
        let terms = TurnTerms { attachments: Vec::new(), holder: None, unprompted: terms.unprompted + 1, ..terms };
        self.add_turn(chat, ChatTurn { speaker, terms, ..ChatTurn::default() }).await.map(drop)
    }

    /// Returns the key of its task.
    async fn deliver_work(&mut self, chat: &Chat, turn: &ChatTurn, run: &Run, delivery: Delivery) -> Result<String> {
        let recipe = self.recipe_for(chat, turn).await?;
        let user = self.db.user(&turn.speaker).await?.unwrap_or_default();
        let lead = Caller::Sandbox {
            user: narrowed(user, &chat.project, recipe.starter.role),
            run: run.id.clone(),
            node: format!("{}/{}", run.id, run.sop),
            attempt: None,
            permissions: BTreeSet::new(),
            payers: Vec::new(),
            family: run.id.clone(),
            task: None,
            triggers: Vec::new(),
            chat: Some(chat.id.clone()),
            consenter: turn.terms.asks_first.then(|| turn.speaker.clone()),
        };
        let starter: Starter = lead.as_starter(&chat.project);
        let resumes = Some(Resumption { conversation: None, ..turn.carryover.resumption.clone() });
        let recipe =
            Recipe { sop: SopOfTask::Name(delivery.sop), inputs: Default::default(), starter, resumes, ..recipe };
        let holders = self.db.holders_of_work(&run.id).await?;
        let brief = Brief { title: delivery.title, description: delivery.description, ..Brief::default() };
        self.start_task_of_chat(&lead, chat, brief, (recipe, holders)).await
    }
}

fn state_after(run: &Run) -> TurnState {
    match run.state.status {
        RunStatus::Succeeded => TurnState::Answered,
        RunStatus::Cancelled => TurnState::Stopped,
        _ => TurnState::Failed,
    }
}

fn files_of(nodes: &BTreeMap<NodeKey, NodeState>) -> Option<baton_engine::Artifact> {
    let artifacts = &nodes.get(&NodeKey::FIRST)?.round.result.as_ref()?.artifacts;
    artifacts.iter().find(|it| it.name == FILES && it.folder && it.size > EMPTY_FOLDER_BYTES).cloned()
}

fn failure_in(run: &Run, nodes: &BTreeMap<NodeKey, NodeState>) -> Option<String> {
    let failed = nodes.values().find(|state| state.status == NodeStatus::Failed);
    (run.state.status == RunStatus::Failed).then(|| failed.map_or(&run.state.reason, |state| &state.reason).clone())
}

/// What the agent is told of this turn at the start of the next.
fn preamble(turn: &ChatTurn, news: &str) -> String {
    let ending = match (turn.state, turn.problem.as_str()) {
        (TurnState::Stopped, _) => {
            "That turn was interrupted, with any delivery or delegation that it had asked for. The files are as you left \
            them. What follows comes first."
        }
        (_, "") => "",
        (_, problem) => &format!("That turn met a problem: {problem}"),
    };
    [ending, news.trim()].iter().filter(|text| !text.is_empty()).map(|text| format!("{text}\n\n")).collect()
}
