//! A folder that a node has built, served as a site.
//!
//! Its pages have an origin of their own, so a browser sends no cookie for what they load. Their address holds a pass
//! instead, which opens that one folder.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Component, PathBuf};
use std::sync::LazyLock;

use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use baton_proto::api::{Api, Excerpt};
use baton_proto::v1::{Artifact, DownloadSharedBlobRequest, ShareBlobRequest};
use futures::TryStreamExt;
use maud::{Markup, html};
use mime_guess::mime;
use regex::bytes::Regex;
use serde::Deserialize;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::artifact;
use crate::Services;
use crate::problem::{Problem, Result};
use crate::view::paths;

/// Each request reads the archive up to its file.
const MAX_SITE_BYTES: u64 = 64 << 20;
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_FILES_LISTED: usize = 100;
const MAX_FILES_PREVIEWED: usize = 20;
const MAX_EXCERPT_BYTES: u64 = 64 << 10;
const INDEX: &str = "index.html";

/// An address that starts at the site's top, in a page or a style sheet.
static FROM_THE_TOP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)((?:\b(?:href|src|srcset|poster)=|\burl\(|@import\s+)["']?)/([^/])"#)
        .expect("the pattern is valid")
});

#[derive(Clone, Copy, Default, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    #[default]
    Still,
    Scripted,
}

#[derive(Deserialize)]
pub struct Address {
    mode: Mode,
    pass: String,
    #[serde(default)]
    path: String,
}

enum Found {
    File(PathBuf, Vec<u8>),
    Folder,
}

pub async fn preview(api: &Api, project: &str, folder: &Artifact, (attempt, mode): (u32, Mode)) -> Result<Markup> {
    if folder.size > MAX_SITE_BYTES {
        return Ok(html! { p.muted { "It is too large to look into here." } });
    }
    let request = ShareBlobRequest { project: project.to_owned(), digest: folder.digest.clone() };
    let pass = api.storage().share_blob(request).await?.into_inner().pass;
    let top = top_of(mode, &pass);
    let list = |files: &mut Vec<PathBuf>, path, _: &mut dyn Read| {
        files.push(path);
        Ok(ControlFlow::Continue(()))
    };
    let mut files = scan(api, pass, Vec::new(), list).await?;
    files.sort();
    Ok(html! {
        @if files.contains(&INDEX.into()) {
            iframe.preview src=(top) title=(folder.name) sandbox=(mode.freedoms()) {}
            @if mode == Mode::Still {
                p.muted {
                    "Its scripts do not run. "
                    a href=(format!("?tab=artifacts&attempt={attempt}&sites={}", Mode::Scripted)) { "Let them run" }
                }
            }
        } @else {
            @for file in files.iter().take(MAX_FILES_LISTED) { p { a href={ (top) (link(file)) } { (file.display()) } } }
            @if files.len() > MAX_FILES_LISTED { p.muted { "And " (files.len() - MAX_FILES_LISTED) " more." } }
        }
    })
}

/// The first of a folder's files, each with its preview. `id` tells them from another folder's.
pub async fn previews(api: &Api, project: &str, folder: &Artifact, id: &str) -> Result<Markup> {
    let request = ShareBlobRequest { project: project.to_owned(), digest: folder.digest.clone() };
    let pass = api.storage().share_blob(request).await?.into_inner().pass;
    let top = top_of(Mode::Still, &pass);
    let read = |files: &mut Vec<_>, path, content: &mut dyn Read| {
        let mut bytes = Vec::new();
        let is_whole = content.take(MAX_EXCERPT_BYTES).read_to_end(&mut bytes)? < MAX_EXCERPT_BYTES as usize;
        files.push((path, Excerpt { bytes, is_whole }));
        Ok(if files.len() < MAX_FILES_PREVIEWED { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    };
    let files: Vec<(PathBuf, _)> = scan(api, pass, Vec::new(), read).await?;
    Ok(html! {
        @for (place, (path, excerpt)) in files.iter().enumerate() {
            @let (name, source) = (path.to_string_lossy(), format!("{top}{}", link(path)));
            details.file id={ (id) "-" (place) } {
                summary { strong { (name) } }
                .shown {
                    (artifact::embedded(&name, &source).unwrap_or_else(|| artifact::written_out(&name, excerpt)))
                    p { a href=(source) download { "Download" } }
                }
            }
        }
        @if files.len() == MAX_FILES_PREVIEWED { p.muted { "All of them: " (artifact::link(project, folder)) } }
    })
}

fn link(file: &std::path::Path) -> String {
    file.iter().map(|name| paths::segment(&name.to_string_lossy())).collect::<Vec<_>>().join("/")
}

pub async fn serve(State(services): State<Services>, Path(address): Path<Address>, request: Parts) -> Result<Response> {
    let (Address { mode, pass, path }, api) = (address, Api::within(&services.0, &request.extensions, None));
    let top = top_of(mode, &pass);
    let wanted = PathBuf::from(if path.is_empty() || path.ends_with('/') { path + INDEX } else { path });
    let look = move |found: &mut Option<Found>, path: PathBuf, content: &mut dyn Read| {
        if path == wanted.join(INDEX) {
            *found = Some(Found::Folder);
        } else if path == wanted || path == wanted.with_added_extension("html") {
            let mut bytes = Vec::new();
            content.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
            *found = Some(Found::File(path, bytes));
            return Ok(ControlFlow::Break(()));
        }
        Ok(ControlFlow::Continue(()))
    };
    let response = match scan(&api, pass, None, look).await? {
        None => (StatusCode::NOT_FOUND, "The folder has no such file.").into_response(),
        Some(Found::Folder) => Redirect::temporary(&format!("{}/", request.uri.path())).into_response(),
        Some(Found::File(_, bytes)) if bytes.len() as u64 > MAX_FILE_BYTES => {
            (StatusCode::PAYLOAD_TOO_LARGE, "This file is too large to show: download the folder.").into_response()
        }
        Some(Found::File(path, bytes)) => file(&path, bytes, mode, &top),
    };
    // A font or a module is fetched as if from another site.
    let headers = [(header::CONTENT_SECURITY_POLICY, mode.policy()), (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*".into())];
    Ok((headers, response).into_response())
}

fn file(path: &std::path::Path, mut bytes: Vec<u8>, mode: Mode, top: &str) -> Response {
    let media_type = match mime_guess::from_path(path).first_or_octet_stream() {
        page if page == mime::TEXT_HTML => mime::TEXT_HTML_UTF_8,
        style if style == mime::TEXT_CSS => mime::TEXT_CSS_UTF_8,
        script if script.subtype() == mime::JAVASCRIPT && mode == Mode::Scripted => script,
        text if text.type_() == mime::TEXT => mime::TEXT_PLAIN_UTF_8,
        other => other,
    };
    if [mime::TEXT_HTML_UTF_8, mime::TEXT_CSS_UTF_8].contains(&media_type) {
        bytes = FROM_THE_TOP.replace_all(&bytes, format!("${{1}}{top}${{2}}").as_bytes()).into_owned();
    }
    ([(header::CONTENT_TYPE, media_type.as_ref())], bytes).into_response()
}

fn top_of(mode: Mode, pass: &str) -> String {
    format!("/sites/{mode}/{}/", paths::segment(pass))
}

impl Mode {
    fn freedoms(self) -> &'static str {
        if self == Self::Scripted { "allow-scripts" } else { "" }
    }

    fn policy(self) -> String {
        let sources = "default-src 'self' 'unsafe-inline' data:; form-action 'none'; frame-ancestors 'self'";
        format!("sandbox {}; {sources}", self.freedoms())
    }
}

/// Shows `visit` each plain file of the archive, until it has seen enough.
async fn scan<T: Send + 'static>(
    api: &Api,
    pass: String,
    mut state: T,
    visit: impl Fn(&mut T, PathBuf, &mut dyn Read) -> io::Result<ControlFlow<()>> + Send + 'static,
) -> Result<T> {
    let pieces = api.storage().download_shared_blob(DownloadSharedBlobRequest { pass }).await?.into_inner();
    let bytes = SyncIoBridge::new(StreamReader::new(pieces.map_ok(|piece| piece.data).map_err(io::Error::other)));
    let reading = tokio::task::spawn_blocking(move || {
        for entry in tar::Archive::new(bytes.take(MAX_SITE_BYTES)).entries()? {
            let mut entry = entry?;
            let path = entry.path()?.components().filter(|part| matches!(part, Component::Normal(_))).collect();
            if entry.header().entry_type().is_file() && visit(&mut state, path, &mut entry)?.is_break() {
                break;
            }
        }
        io::Result::Ok(state)
    });
    let outcome = reading.await.map_err(io::Error::other).flatten();
    outcome.map_err(|error| Problem::new(StatusCode::BAD_GATEWAY, format!("the folder cannot be read: {error}")))
}
