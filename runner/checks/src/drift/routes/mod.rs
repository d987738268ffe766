//! The routes that a tree serves, and the calls that its clients make.
//!
//! Each framework's reader says what one file declares: routes on routers, and routers mounted on others.

mod axum;
mod calls;
mod go;
mod linker;
mod python;
mod script;
mod shape;
mod signs;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use self::calls::Call;
use self::linker::Linker;
pub use self::shape::Shape;
use self::shape::UNKNOWN_PREFIX;
use self::signs::Signs;
pub use self::signs::Vocabulary;
use crate::finding::Place;
use crate::graph::Graph;
use crate::source::{Language, Node, Source, Syntax, Tree, UNKNOWN};

pub const ANY_METHOD: &str = "*";
const MAX_UNREAD_NAMED: usize = 3;

pub struct Served {
    pub routes: Vec<Route>,
    pub calls: Vec<Call>,
    /// Files with routes that cannot be read.
    pub unread: Vec<String>,
}

pub struct Route {
    pub method: String,
    pub shape: Shape,
    pub place: Place,
    pub signs: Signs,
}

/// What one file says.
#[derive(Default)]
struct Declared {
    routes: Vec<Attached<Endpoint>>,
    mounts: Vec<Attached<Name>>,
    /// Each holds for what is attached after it, below its path.
    middleware: Vec<Attached<()>>,
    /// A router's own prefix, and what it does for all of its routes.
    routers: HashMap<String, (String, Signs)>,
    /// Those that serve nothing until they are mounted.
    partial_routers: BTreeSet<String>,
    functions: HashMap<String, Signs>,
    calls: Vec<Call>,
    has_unread_routes: bool,
}

struct Attached<T> {
    router: String,
    path: String,
    line: u32,
    signs: Signs,
    what: T,
}

struct Endpoint {
    method: String,
    handlers: Vec<Name>,
}

/// `users.router`, `users::router` or `router`.
#[derive(Clone, Default)]
struct Name {
    qualifier: String,
    name: String,
}

impl Served {
    pub fn by<'a>(tree: &Tree, code: impl Iterator<Item = &'a str>, graph: &Graph, vocabulary: &Vocabulary) -> Self {
        let files: BTreeMap<_, _> =
            tree.parse_each(code, |source| Declared::by(source, vocabulary)).0.into_iter().collect();
        let linker = Linker::new(&files, graph);
        let routes =
            files.iter().flat_map(|(file, it)| it.routes.iter().flat_map(|route| linker.complete(file, route)));
        let unread = files.iter().filter(|(file, it)| it.has_unread_routes || linker.has_a_loose_router(file));
        Self {
            routes: routes.collect(),
            unread: unread.map(|(file, _)| file.to_string()).take(MAX_UNREAD_NAMED).collect(),
            calls: files.into_values().flat_map(|declared| declared.calls).collect(),
        }
    }
}

impl Declared {
    fn by(source: &Source<'_>, vocabulary: &Vocabulary) -> Self {
        let mut declared = Self::default();
        match source.language {
            Language::Rust => axum::read(source, vocabulary, &mut declared),
            Language::Go => go::read(source, vocabulary, &mut declared),
            Language::Python => python::read(source, vocabulary, &mut declared),
            _ => script::read(source, vocabulary, &mut declared),
        }
        let route_lines: BTreeSet<_> = declared.routes.iter().map(|route| route.line).collect();
        for node in source.nodes() {
            if let Some(name) = node.function_name() {
                let code = node.field("value").or(node.field("right")).unwrap_or(node.clone());
                let signs = declared.functions.entry(name).or_default();
                *signs = *signs | vocabulary.signs_in(&code);
            }
            declared.calls.extend(Call::at(source.path, &node).filter(|call| !route_lines.contains(&call.place.line)));
        }
        declared
    }

    fn add_route(&mut self, router: &str, path: String, at: &Node<'_>, signs: Signs, what: Endpoint) {
        self.routes.push(Attached { router: router.to_owned(), path, line: line_of(at), signs, what });
    }

    fn mount(&mut self, router: &str, path: String, at: &Node<'_>, signs: Signs, what: Name) {
        self.mounts.push(Attached { router: router.to_owned(), path, line: line_of(at), signs, what });
    }

    fn add_middleware(&mut self, router: &str, path: String, line: u32, signs: Signs) {
        self.middleware.push(Attached { router: router.to_owned(), path, line, signs, what: () });
    }

    fn router_names(&self) -> BTreeSet<&str> {
        let with_routes = self.routes.iter().map(|route| route.router.as_str());
        with_routes.chain(self.mounts.iter().map(|mount| mount.router.as_str())).collect()
    }
}

/// That of a call's arguments, since a chain of calls begins on one line.
fn line_of(call: &Node<'_>) -> u32 {
    call.field("arguments").map_or(call.line(), |arguments| arguments.line())
}

/// The value of an argument that is a prefix.
fn prefix_in(argument: Option<Node<'_>>) -> String {
    let known = |node: Node<'_>| node.literal().map(|text| text.replace(UNKNOWN, UNKNOWN_PREFIX));
    argument.map(|node| known(node).unwrap_or(UNKNOWN_PREFIX.to_owned())).unwrap_or_default()
}

impl Name {
    fn local(name: impl Into<String>) -> Self {
        Self { qualifier: String::new(), name: name.into() }
    }

    /// Of a name, or of a call of one.
    fn of(node: &Node<'_>) -> Option<Self> {
        let named = if node.is_call() { node.field("function")? } else { node.clone() };
        match named.member() {
            Some((left, name)) => Some(Self { qualifier: left.text().into_owned(), name }),
            None if named.text() == "require" => Some(Self::local(node.text())),
            None => named.is(&["identifier"]).then(|| Self::local(named.text())),
        }
    }

    /// A handler, and those that it wraps.
    fn all_in(arguments: &[Node<'_>]) -> Vec<Self> {
        let wrapped: Vec<_> = arguments.iter().filter(|it| it.is_call()).flat_map(Syntax::arguments).collect();
        arguments.iter().chain(&wrapped).filter_map(Self::of).collect()
    }
}

/// A name for the router that a call makes.
fn id_of(call: &Node<'_>) -> String {
    format!("@{}", call.range().end)
}
