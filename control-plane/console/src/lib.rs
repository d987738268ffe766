//! The console: pages rendered on the server, and kept current by server-sent events.
//!
//! Every page calls the gRPC services with its user's own token, so it has no power that they lack.

#[macro_use(all_pages)]
extern crate baton_proto;

mod cookies;
mod guard;
mod layout;
mod live;
mod pages;
mod problem;
mod session;
mod view;

use axum::Router;
use axum::http::header;
use axum::routing::{get, post};

pub use self::guard::for_loopback;
use self::pages::{
    artifact, board, chat, decision, designer, fleet, inbox, insights, learning, log, node, run, runs, settings,
    sign_in, site, task,
};

const ASSETS: [(&str, &str, &str); 10] = [
    ("/assets/console.css", "text/css", include_str!("../assets/console.css")),
    ("/assets/work.css", "text/css", include_str!("../assets/work.css")),
    ("/assets/designer.css", "text/css", include_str!("../assets/designer.css")),
    ("/assets/chat.css", "text/css", include_str!("../assets/chat.css")),
    ("/assets/console.js", "text/javascript", include_str!("../assets/console.js")),
    ("/assets/page.js", "text/javascript", include_str!("../assets/page.js")),
    ("/assets/board.js", "text/javascript", include_str!("../assets/board.js")),
    ("/assets/designer.js", "text/javascript", include_str!("../assets/designer.js")),
    ("/assets/chat.js", "text/javascript", include_str!("../assets/chat.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// The gRPC services, which are called within the process.
#[derive(Clone)]
struct Services(Router);

/// `grpc` serves the API, with its gate before it.
pub fn routes(grpc: Router) -> Router {
    let mut routes = Router::new()
        // A look at the link's headers must not use it up.
        .route("/sign-in/{word}", get(sign_in::by_link).head(async || ()))
        .route("/sign-in", post(sign_in::by_password))
        .route("/sign-in/provider", get(sign_in::to_provider))
        .route("/sign-in/provider/back", get(sign_in::from_provider))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/project", post(session::choose_project))
        .route("/changes", get(live::of_project))
        .route("/", get(inbox::page))
        .route("/board", get(board::page))
        .route("/tasks", post(board::add_task))
        .route("/tasks/{key}", get(task::page).post(task::edit))
        .route("/tasks/{key}/move", post(task::move_card))
        .route("/tasks/{key}/comments", post(task::comment))
        .route("/tasks/{key}/links", post(task::link))
        .route("/chats", get(chat::list::page).post(chat::composer::begin).layer(chat::composer::BODY_LIMIT))
        .route("/chats/{chat}", get(chat::page).post(chat::act_on))
        .route("/chats/{chat}/messages", post(chat::composer::send).layer(chat::composer::BODY_LIMIT))
        .route("/chats/{chat}/changes", get(live::of_chat))
        .route("/chats/{chat}/work", get(chat::work::panel))
        .route("/mentions", get(chat::composer::mentions))
        .route("/runs", get(runs::page))
        .route("/runs/{run}", get(run::page).post(run::steer))
        .route("/runs/{run}/changes", get(live::of_run))
        .route("/runs/{run}/nodes/{node}", get(node::page))
        .route("/runs/{run}/nodes/{node}/log", get(log::download))
        .route("/runs/{run}/nodes/{node}/lines", get(log::follow))
        .route("/runs/{run}/nodes/{node}/decision", get(decision::page).post(decision::decide))
        .route("/blobs/{project}/{digest}/{name}", get(artifact::serve))
        .route("/sites/{mode}/{pass}/", get(site::serve))
        .route("/sites/{mode}/{pass}/{*path}", get(site::serve))
        .route("/designer", get(designer::catalog::page).post(designer::catalog::begin))
        .route("/designer/{kind}/{name}", get(designer::editor::page).post(designer::editor::change))
        .route("/designer/{kind}/{name}/versions", get(designer::versions::page).post(designer::versions::restore))
        .route("/designer/{kind}/{name}/run", get(designer::start::page).post(designer::start::run))
        .route("/fleet", get(fleet::page).post(fleet::act_on))
        .route("/memory", get(learning::lessons::page).post(learning::lessons::add))
        .route("/memory/{lesson}", get(learning::lesson::page).post(learning::lesson::act_on))
        .route("/playbooks", get(learning::roles::page))
        .route("/playbooks/{role}", get(learning::playbook::page).post(learning::playbook::act_on))
        .route("/golden", get(learning::golden::page))
        .route("/golden/{run}", get(learning::golden::experiment))
        .route("/insights", get(insights::page))
        .route("/settings/{section}", get(settings::page).post(settings::change));
    for (path, media_type, content) in ASSETS {
        routes = routes.route(path, get(async move || ([(header::CONTENT_TYPE, media_type)], content)));
    }
    routes.layer(axum::middleware::from_fn(guard::check)).with_state(Services(grpc))
}
