//! From a message to its run.

use baton_engine::{Event, Object, Principal};
use baton_store::chats::Carryover;
use baton_store::specs::{RunSpec, Starter, TurnOf};
use baton_store::tasks::Recipe;

use super::speech::MAX_ATTACHMENTS;
use crate::recipes::{role_to_start_in, selection_for};
use crate::retention::check_snapshots;
use crate::runs::{Start, checked_inputs, owner};
use crate::work::Work;
use crate::{Author, Chat, ChatTurn, Result, TurnState, ids};

const MAX_UNHEARD_BYTES: usize = 256 << 10;

impl Work<'_> {
    pub(super) async fn start_turn(&mut self, chat: &Chat, turn: ChatTurn) -> Result<()> {
        let (project, mut carryover) = (&chat.project, self.carryover_with(chat, &turn).await?);
        let Recipe { starter, base, author, mut inputs, .. } = self.recipe_for(chat, &turn).await?;
        let selection = selection_for(&mut self.db, project, &chat.recipe, Default::default()).await?;
        selection.check_needs(&mut self.db, owner(project, &starter.name), self.now).await?;

        let references = self.references_in(&turn.message, project, &selection).await?;
        let given = [
            ("message", carryover.unheard.clone() + &references),
            ("runtime", chat.runtime.clone()),
            ("model", chat.model.clone()),
        ];
        inputs.extend(
            given
                .into_iter()
                .filter(|(_, text)| !text.is_empty())
                .map(|(name, text)| (name.into(), text.into()))
                .collect::<Object>(),
        );
        let inputs = checked_inputs(&selection.procedure.sop, &inputs)?;

        let mut holders = match &carryover.run {
            Some(earlier) => self.take_over_from(earlier).await?.into_iter().collect(),
            None => self.claim_base(project, &mut base.clone()).await?,
        };
        for holder in std::mem::take(&mut carryover.holders) {
            match self.db.leave_repository_to_runs(project, &holder).await? {
                true => drop(holders.insert(holder)),
                false => carryover.attachments.clear(),
            }
        }
        let turn_of = TurnOf {
            chat: chat.id.clone(),
            asks_first: turn.terms.asks_first,
            attachments: carryover.attachments.clone(),
        };
        let resumes = Some(carryover.resumption.clone());
        let spec = RunSpec { inputs, author, resumes, turn: Some(turn_of), ..RunSpec::default() };
        // Someone waits for it.
        let start =
            Start { selection, starter, base, holders, priority: baton_engine::placement::Priority::High, spec };
        let mut run = self.insert_own_run(project, start, &format!("chat/{}", ids::long()?)).await?;
        self.admit_run(project, &[]).await?;
        self.apply(&mut run, Principal::User(turn.speaker.clone()), Event::Started).await?;
        Ok(self
            .db
            .put_chat_turn(chat, &ChatTurn { state: TurnState::Running, run: Some(run.row.id), carryover, ..turn })
            .await?)
    }

    /// The chat's, as this turn's speaker may use it now.
    pub(super) async fn recipe_for(&mut self, chat: &Chat, turn: &ChatTurn) -> Result<Recipe> {
        let author =
            if turn.speaker == chat.recipe.starter.name { chat.recipe.author.clone() } else { Author::default() };
        let starter = Starter { name: turn.speaker.clone(), role: turn.terms.role, ..Starter::default() };
        let mut recipe = Recipe { starter, author, ..chat.recipe.clone() };
        recipe.starter.role = role_to_start_in(&mut self.db, &chat.project, &recipe, "someone else can go on").await?;
        Ok(recipe)
    }

    /// Returns the holders of all that the run has had and made. Its own work is no longer kept for its own sake.
    async fn take_over_from(&mut self, id: &str) -> Result<Vec<String>> {
        let earlier = self.lock_run(id).await?.row;
        check_snapshots(&earlier)?;
        self.db.release_run(&earlier).await?;
        Ok(self.db.holders_of_work(id).await?)
    }

    /// What the turn before has left, with this one's message and files.
    pub(super) async fn carryover_with(&mut self, chat: &Chat, turn: &ChatTurn) -> Result<Carryover> {
        let before = self.db.chat_turns(&chat.id, turn.number - 1, 1).await?.pop().filter(|it| it.number < turn.number);
        let mut carryover = before.map(|before| before.carryover).unwrap_or_default();
        if !turn.message.is_empty() {
            carryover.unheard += &format!("{} says:\n\n{}\n\n", turn.speaker, turn.message);
        }
        for file in &turn.terms.attachments {
            carryover.unheard += &format!("Attached: /baton/task/{}\n", file.name);
            carryover.attachments.retain(|earlier| earlier.name != file.name);
            carryover.attachments.push(file.clone());
        }
        carryover.holders.extend(turn.terms.holder.clone());
        carryover.attachments.drain(..carryover.attachments.len().saturating_sub(MAX_ATTACHMENTS));
        carryover
            .unheard
            .drain(..carryover.unheard.ceil_char_boundary(carryover.unheard.len().saturating_sub(MAX_UNHEARD_BYTES)));
        Ok(carryover)
    }
}
