//! Routes and clients' calls, against the OpenAPI documents and against each other.

use std::collections::BTreeSet;

use super::routes::{ANY_METHOD, Call, Route, Served, Shape, Vocabulary};
use super::{Drift, Kind, Survey};
use crate::source::paths;
use crate::spec::Amendment;
use crate::spec::openapi::{Api, Operation};
use crate::{Result, manifests};

/// Packages that serve routes which cannot be read.
const OTHER_FRAMEWORKS: [&str; 18] = [
    "@nestjs/core",
    "@sveltejs/kit",
    "@trpc/server",
    "@hapi/hapi",
    "fastify",
    "koa",
    "nuxt",
    "django",
    "flask-restful",
    "litestar",
    "sanic",
    "actix-web",
    "rocket",
    "warp",
    "poem",
    "github.com/gorilla/mux",
    "github.com/gofiber/fiber",
    "github.com/julienschmidt/httprouter",
];
const NEXT_MIDDLEWARE: [&str; 4] = ["middleware.ts", "middleware.js", "proxy.ts", "proxy.js"];

struct Documented<'a> {
    operation: &'a Operation,
    /// With and without the paths of its servers.
    shapes: Vec<Shape>,
}

impl Survey<'_> {
    pub(super) fn api(&mut self) -> Result<()> {
        let apis = Api::all_in(self.spec_tree, |path| self.settings.covers(path))?;
        let Served { routes, calls, unread } =
            Served::by(self.tree, self.code(), self.graph, &Vocabulary::of(self.spec));
        let blind_spots: Vec<_> = self.other_frameworks().into_iter().chain(unread).collect();
        let knows_all_routes = blind_spots.is_empty() && !routes.is_empty();
        if !blind_spots.is_empty() {
            let reason =
                format!("whether something is served at all, as routes cannot be read in {}", blind_spots.join(", "));
            self.not_checked(&[Kind::Route, Kind::Call], reason);
        }
        if routes.is_empty() {
            self.not_checked(&[Kind::Route, Kind::Auth, Kind::Validation], "there are no routes of a known framework");
        } else if apis.is_empty() {
            self.not_checked(
                &[Kind::Route, Kind::Auth, Kind::Validation],
                "there is no openapi.yaml or openapi.json with `paths`",
            );
        }
        for api in apis.iter().filter(|api| !api.referred_paths.is_empty()) {
            self.not_checked(
                &[Kind::Route],
                format!("the operations of the paths with a `$ref` in {}", api.place.file),
            );
        }

        let documented: Vec<_> =
            apis.iter().flat_map(|api| api.operations.iter().map(|it| Documented::new(api, it))).collect();
        let unserved = self.compare_routes(routes.iter().filter(|_| !apis.is_empty()), &documented, &apis);
        for Operation { method, path, place, .. } in unserved.into_iter().filter(|_| knows_all_routes) {
            let subject = name_of(method, path);
            let (message, spec) = (format!("no route serves {subject}"), Some(place.clone()));
            let amendment = Some(Amendment::remove_operation(&place.file, method, path));
            self.compared(Kind::Route, Some(Drift { place: place.clone(), spec, subject, message, amendment }));
        }
        self.compare_calls(&calls, knows_all_routes.then_some(&routes), &documented, &apis);
        Ok(())
    }

    fn other_frameworks(&self) -> BTreeSet<String> {
        let needed = manifests::dependencies(self.tree).into_iter().filter(|it| self.settings.covers(&it.place.file));
        let is_other = |name: &String| OTHER_FRAMEWORKS.iter().any(|other| paths::is_within(name, other));
        // Dart is mostly a client's language, and an app beside a server should not keep its routes from being checked.
        let may_serve = |name: &&str| manifests::UNREAD.contains(name) && *name != manifests::DART;
        let builds = self.files().map(paths::name).filter(may_serve);
        let packages = needed.map(|dependency| dependency.name.to_lowercase()).filter(is_other);
        packages.chain(builds.map(|name| format!("what {name} builds"))).collect()
    }

    /// Returns the operations that none of them serves.
    fn compare_routes<'a, 'b>(
        &mut self,
        routes: impl Iterator<Item = &'a Route>,
        documented: &[Documented<'b>],
        apis: &[Api],
    ) -> Vec<&'b Operation> {
        let mut served = BTreeSet::new();
        let (exact, vague): (Vec<_>, Vec<_>) = routes.partition(|route| route.shape.is_exact());
        for route in exact.into_iter().chain(vague.into_iter().filter(|route| !route.shape.is_fallback())) {
            let mut matching: Vec<_> = (0..documented.len()).filter(|it| documented[*it].describes(route)).collect();
            let is_documented = !matching.is_empty();
            matching.retain(|index| served.insert(*index) || route.shape.is_exact());
            // Which of several it serves, and how, is decided within its handler.
            if route.shape.is_exact() || matching.len() == 1 || !is_documented {
                let operations: Vec<_> = matching.iter().map(|index| documented[*index].operation).collect();
                self.compare_route(route, &operations, apis);
            }
        }
        (0..documented.len()).filter(|it| !served.contains(it)).map(|index| documented[index].operation).collect()
    }

    fn compare_route(&mut self, route: &Route, operations: &[&Operation], apis: &[Api]) {
        let subject = name_of(&route.method, &route.shape.to_string());
        let drift = |spec, message, amendment| Drift {
            place: route.place.clone(),
            spec: Some(spec),
            subject: subject.clone(),
            message,
            amendment,
        };
        // A catch-all serves files or a fallback.
        let is_undocumented = operations.is_empty() && !route.shape.is_catch_all() && !is_referred(&route.shape, apis);
        let undocumented = is_undocumented.then(|| {
            let (api, method) = (&apis[0], if route.method == ANY_METHOD { "get" } else { &route.method });
            let message = format!("the route {subject} is not in the OpenAPI document");
            drift(api.place.clone(), message, addition(api, method, &route.shape))
        });
        self.compared(Kind::Route, undocumented);

        for Operation { method, path, place, security, body, .. } in operations {
            if let Some(file) =
                self.next_middleware_above(route).filter(|_| security.is_some() && !route.signs.authenticates)
            {
                self.not_checked(&[Kind::Auth], format!("the routes that may rely on {file}"));
            } else if let Some(security) = security {
                let message = format!("the route {subject} does not authenticate its caller");
                let open = || drift(security.clone(), message, Some(Amendment::make_public(&place.file, method, path)));
                self.compared(Kind::Auth, (!route.signs.authenticates).then(open));
            }
            if let Some(body) = body {
                let message = format!("the route {subject} uses its request's body without validating it");
                let raw =
                    || drift(body.clone(), message, Some(Amendment::leave_unvalidated(&place.file, method, path)));
                self.compared(Kind::Validation, (route.signs.reads_raw_body && !route.signs.validates).then(raw));
            }
        }
    }

    /// Which paths it guards is up to its own code.
    fn next_middleware_above(&self, route: &Route) -> Option<String> {
        let file = Some(&route.place.file).filter(|file| paths::stem(file) == "route")?;
        let in_folder = |folder| NEXT_MIDDLEWARE.map(|name| paths::join(folder, name));
        paths::folders_above(file).flat_map(in_folder).find(|path| self.tree.has(path))
    }

    fn compare_calls(
        &mut self,
        calls: &[Call],
        routes: Option<&Vec<Route>>,
        documented: &[Documented<'_>],
        apis: &[Api],
    ) {
        if routes.is_none() && apis.is_empty() {
            return self
                .not_checked(&[Kind::Call], "there are neither routes nor an OpenAPI document to hold calls against");
        }
        let bases: Vec<_> = apis.iter().flat_map(|api| &api.bases).map(String::as_str).chain([""]).collect();
        let known =
            routes.into_iter().flatten().map(|route| &route.shape).chain(documented.iter().flat_map(|it| &it.shapes));
        let first_words: BTreeSet<_> = known.map(Shape::first_word).collect();

        // What follows a computed address may be another service's.
        for call in calls.iter().filter(|call| !call.has_base || first_words.contains(&call.shape("").first_word())) {
            let shapes: Vec<_> = bases.iter().map(|base| call.shape(base)).collect();
            let reaches =
                |method: &str, shape: &Shape| call.uses(method) && shapes.iter().any(|own| call.reaches(own, shape));
            let operation =
                documented.iter().find(|it| it.shapes.iter().any(|shape| reaches(&it.operation.method, shape)));
            let is_served = routes.map(|routes| routes.iter().any(|route| reaches(&route.method, &route.shape)));
            let subject = name_of(&call.method, &call.shape("").to_string());
            let (message, amendment) = match (is_served, operation) {
                (Some(false), _) => (format!("no route serves the call {subject}"), None),
                (None, None) if !is_referred(&call.shape(""), apis) => {
                    let message = format!("the call {subject} is not in the OpenAPI document");
                    (message, addition(&apis[0], &call.method, &call.shape("")))
                }
                _ => {
                    self.compared(Kind::Call, None);
                    continue;
                }
            };
            let spec = operation.map(|it| &it.operation.place).or(apis.first().map(|api| &api.place)).cloned();
            self.compared(Kind::Call, Some(Drift { place: call.place.clone(), spec, subject, message, amendment }));
        }
    }
}

impl<'a> Documented<'a> {
    fn new(api: &Api, operation: &'a Operation) -> Self {
        let bases = api.bases.iter().map(String::as_str).chain([""]);
        Self { operation, shapes: bases.map(|base| Shape::of(&format!("{base}{}", operation.path))).collect() }
    }

    fn describes(&self, route: &Route) -> bool {
        let has_method = route.method == ANY_METHOD || route.method == self.operation.method;
        has_method && self.shapes.iter().any(|shape| route.shape.is_like(shape))
    }
}

fn name_of(method: &str, path: &str) -> String {
    if method == ANY_METHOD { path.to_owned() } else { format!("{} {path}", method.to_uppercase()) }
}

fn is_referred(shape: &Shape, apis: &[Api]) -> bool {
    let is_in = |api: &Api| api.referred_paths.iter().any(|path| Shape::of(&format!("/**{path}")).is_like(shape));
    apis.iter().any(is_in)
}

/// `None` if a part of its path, or its method, is computed.
fn addition(api: &Api, method: &str, shape: &Shape) -> Option<Amendment> {
    let whole = Some(shape.to_string()).filter(|path| !path.contains('…') && method != ANY_METHOD)?;
    let path = api
        .bases
        .iter()
        .find_map(|base| whole.strip_prefix(base).filter(|rest| rest.starts_with('/')))
        .unwrap_or(&whole);
    let present = api.operations.iter().find(|operation| Shape::of(path).is_like(&Shape::of(&operation.path)));
    Some(Amendment::add_operation(&api.place.file, method, present.map_or(path, |operation| &operation.path)))
}
