//! Axum. Each call in a chain is a router that holds the one before it, so a layer covers only what came earlier.

use super::signs::Signs;
use super::{ANY_METHOD, Declared, Endpoint, Name, Vocabulary, id_of, prefix_in};
use crate::source::{Node, Source, Syntax};
use crate::spec::openapi::METHODS;

const CHAIN: [&str; 10] = [
    "route",
    "route_service",
    "nest",
    "nest_service",
    "merge",
    "layer",
    "route_layer",
    "with_state",
    "fallback",
    "fallback_service",
];

/// Each with where it is set, and its value.
#[derive(Default)]
struct Variables(Vec<(String, usize, Name)>);

pub(super) fn read(source: &Source<'_>, vocabulary: &Vocabulary, declared: &mut Declared) {
    if !source.text().contains("Router") {
        return;
    }
    let (mut variables, mut returned) = (Variables::default(), Vec::new());
    for node in source.nodes_before_tests() {
        let (target, value) =
            (node.field("pattern").or(node.field("left")), node.field("value").or(node.field("right")));
        if node.is(&["let_declaration", "assignment_expression"])
            && let Some((target, router)) = target.zip(value.and_then(|value| variables.router_of(&value)))
        {
            variables.0.push((target.text().into_owned(), node.range().end, router));
        }
        if node.is(&["function_item"]) && node.field_text("return_type").contains("Router") {
            let value = node.field("body").and_then(|body| body.named_children().filter(|it| !it.is_extra()).last());
            returned.extend(value.map(|value| (node.field_text("name"), value)));
        }
        if let Some((receiver, method)) = node.method_call().filter(|(_, method)| CHAIN.contains(&method.as_str())) {
            let signs =
                if method.ends_with("layer") { vocabulary.signs_in_all(&node.arguments()) } else { Signs::default() };
            if let Some(earlier) = variables.router_of(&receiver) {
                declared.mount(&id_of(&node), String::new(), &node, signs, earlier);
            }
            read_link(&node, &method, &variables, vocabulary, declared);
        }
    }
    for (function, value) in returned {
        if let Some(router) = variables.router_of(&value) {
            declared.mount(&function, String::new(), &value, Signs::default(), router);
        }
    }
}

fn read_link(call: &Node<'_>, method: &str, variables: &Variables, vocabulary: &Vocabulary, declared: &mut Declared) {
    match (method, &call.arguments()[..]) {
        ("route", [path, verbs]) => match path.literal() {
            Some(path) => read_verbs(call, &path, verbs, vocabulary, declared),
            None => declared.has_unread_routes = true,
        },
        ("nest" | "merge", [prefix @ .., child]) => {
            if let Some(child) = variables.router_of(child) {
                declared.mount(&id_of(call), prefix_in(prefix.first().cloned()), call, Signs::default(), child);
            }
        }
        _ => {}
    }
}

/// `get(list).post(add).layer(…)`, from its end.
fn read_verbs(call: &Node<'_>, path: &str, verbs: &Node<'_>, vocabulary: &Vocabulary, declared: &mut Declared) {
    let mut layers = Signs::default();
    for link in
        std::iter::successors(Some(verbs.clone()), |link| Some(link.method_call()?.0)).take_while(Syntax::is_call)
    {
        let (verb, arguments) = (Name::of(&link).unwrap_or_default().name, link.arguments());
        if METHODS.contains(&verb.as_str()) || verb == "any" {
            let method = if verb == "any" { ANY_METHOD.to_owned() } else { verb };
            let endpoint = Endpoint { method, handlers: Name::all_in(&arguments) };
            declared.add_route(
                &id_of(call),
                path.to_owned(),
                call,
                layers | vocabulary.signs_in_chain(&arguments),
                endpoint,
            );
        } else {
            layers = layers | vocabulary.signs_in_all(&arguments);
        }
    }
}

impl Variables {
    fn router_of(&self, value: &Node<'_>) -> Option<Name> {
        match value.method_call() {
            Some((_, method)) if CHAIN.contains(&method.as_str()) => Some(Name::local(id_of(value))),
            Some((receiver, method)) if method == "clone" => self.router_of(&receiver),
            _ if value.field_text("function") == "Ok" => self.router_of(value.arguments().first()?),
            _ if value.is_call() => Name::of(value).filter(|callee| callee.name != "new"),
            _ => {
                let mut earlier = self.0.iter().rev().filter(|(_, set_at, _)| *set_at <= value.range().start);
                earlier.find(|(name, ..)| *name == value.text()).map(|(.., router)| router.clone())
            }
        }
    }
}
