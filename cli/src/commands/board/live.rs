//! The live board's loop: keys from the terminal, and word of changes from the control plane.

use std::convert::Infallible;
use std::time::Duration;

use baton_proto::v1::WatchBoardRequest;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use tokio::sync::mpsc;

use super::actions::Action;
use super::screen::Screen;
use super::{Board, drawing};
use crate::client::Client;
use crate::exit;
use crate::lifeline::{Lifeline, stream_ended};

const PAUSE_AFTER_A_REFUSAL: Duration = Duration::from_secs(1);
/// A stop changes no card, so no notice tells of it.
const LOOK_FOR_A_STOP: Duration = Duration::from_secs(30);

/// The board as it is now, or why it cannot be read.
type Update = Result<Board, String>;

pub(super) async fn show(lifeline: &Lifeline<'_>, project: &str, since: Duration, board: Board) -> anyhow::Result<()> {
    let column = board.columns.iter().position(|column| !column.cards.is_empty()).unwrap_or(0);
    let (screen, (sender, updates)) = (Screen { board, column, ..Screen::default() }, mpsc::channel(1));
    let mut terminal = ratatui::try_init()?;
    let outcome = tokio::select! {
        outcome = converse(&mut terminal, lifeline, screen, updates) => outcome,
        never = keep_reading(lifeline, project, since, sender) => match never {},
    };
    ratatui::try_restore()?;
    outcome
}

async fn converse(
    terminal: &mut DefaultTerminal,
    lifeline: &Lifeline<'_>,
    mut screen: Screen,
    mut updates: mpsc::Receiver<Update>,
) -> anyhow::Result<()> {
    let (mut events, mut outage) = (read_events(), None);
    loop {
        terminal.draw(|frame| drawing::draw(frame, &mut screen, outage.as_deref()))?;
        let event = tokio::select! {
            event = events.recv() => event,
            Some(update) = updates.recv() => {
                outage = update.map(|board| screen.update(board)).err();
                continue;
            }
        };
        let action = match event {
            None => Some(Action::Quit),
            Some(Event::Key(key)) if key.kind != KeyEventKind::Release => screen.press(key),
            Some(_) => None,
        };
        match action {
            None => {}
            Some(Action::Quit) => return Ok(()),
            Some(action) => {
                screen.message = "…".to_owned();
                terminal.draw(|frame| drawing::draw(frame, &mut screen, None))?;
                let client = lifeline.client();
                let outcome = tokio::select! {
                    outcome = action.carry_out(&client, &mut screen) => outcome,
                    () = until_escape(&mut events) => Ok("It may take effect all the same.".to_owned()),
                };
                screen.message = outcome.unwrap_or_else(|error| exit::describe(&error));
            }
        }
    }
}

/// Other keys are dropped, since they were pressed before their screen was there.
async fn until_escape(events: &mut mpsc::Receiver<Event>) {
    while let Some(event) = events.recv().await {
        if matches!(event, Event::Key(key) if key.code.is_esc() || key.modifiers.contains(event::KeyModifiers::CONTROL))
        {
            return;
        }
    }
}

async fn keep_reading(
    lifeline: &Lifeline<'_>,
    project: &str,
    since: Duration,
    updates: mpsc::Sender<Update>,
) -> Infallible {
    loop {
        let reading = lifeline.across_outages(async |client| {
            let Err(error) = send_changes(&client, project, since, &updates).await;
            // The receiver outlives this loop.
            let _ = updates.send(Err(exit::describe(&error))).await;
            Err::<Infallible, _>(error)
        });
        // The screen shows a refusal, which may be lifted while the board is open.
        let Err(_) = reading.await;
        tokio::time::sleep(PAUSE_AFTER_A_REFUSAL).await;
    }
}

async fn send_changes(
    client: &Client,
    project: &str,
    since: Duration,
    updates: &mpsc::Sender<Update>,
) -> anyhow::Result<Infallible> {
    let mut notices = client.board().watch_board(WatchBoardRequest { project: project.to_owned() }).await?.into_inner();
    loop {
        if let Ok(notice) = tokio::time::timeout(LOOK_FOR_A_STOP, notices.message()).await {
            notice?.ok_or_else(stream_ended)?;
        }
        let _ = updates.send(Ok(Board::fetch(client, project, since).await?)).await;
    }
}

/// On a thread that nobody waits for, because a read from a terminal cannot be called off.
fn read_events() -> mpsc::Receiver<Event> {
    let (sender, receiver) = mpsc::channel(64);
    std::thread::spawn(move || {
        std::iter::from_fn(|| event::read().ok()).try_for_each(|event| sender.blocking_send(event))
    });
    receiver
}
