//! Streams that tell a page to fetch itself again. They carry no data, so one way of rendering serves both.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::Path;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use baton_proto::v1::{WatchBoardRequest, WatchChatRequest, WatchRunRequest};
use futures::{Stream, StreamExt, stream};

use crate::problem::Result;
use crate::session::Session;

/// Not all that a page shows has a stream of its own.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const RECONNECT_AFTER: Duration = Duration::from_secs(1);

pub(crate) async fn of_project(Session { api, project, .. }: Session) -> Result<Response> {
    Ok(nudges(api.board().watch_board(WatchBoardRequest { project }).await?.into_inner()))
}

pub(crate) async fn of_chat(session: Session, Path(chat): Path<String>) -> Result<Response> {
    Ok(nudges(session.api.chats().watch_chat(WatchChatRequest { chat }).await?.into_inner()))
}

pub(crate) async fn of_run(session: Session, Path(run): Path<String>) -> Result<Response> {
    let after_sequence = session.api.run_without_nodes(&run).await?.sequence;
    let updates = session.api.runs().watch_run(WatchRunRequest { run, after_sequence }).await?.into_inner();
    // One that has ended may be retried.
    Ok(nudges(updates.chain(stream::pending())))
}

fn nudges<T: Send + 'static>(updates: impl Stream<Item = tonic::Result<T>> + Send + 'static) -> Response {
    let events = async_stream::stream! {
        let mut bursts = std::pin::pin!(updates.ready_chunks(usize::from(u16::MAX)));
        loop {
            yield Event::default().retry(RECONNECT_AFTER).data("changed");
            tokio::time::sleep(SHORTEST_PAUSE).await;
            match tokio::time::timeout(LONGEST_PAUSE, bursts.next()).await {
                Ok(Some(burst)) if burst.iter().all(Result::is_ok) => {}
                Ok(_) => break,
                Err(_) => {}
            }
        }
    };
    send(events)
}

pub(crate) fn send(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response()
}
