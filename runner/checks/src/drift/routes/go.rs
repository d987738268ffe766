//! net/http, chi, Gin and Echo. A router that a function is given, or makes, goes by that function's name.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::signs::Signs;
use super::{ANY_METHOD, Declared, Endpoint, Name, Vocabulary, id_of, line_of, prefix_in};
use crate::pattern;
use crate::source::{Node, Source, Syntax};
use crate::spec::openapi::METHODS;

const GROUPS: [&str; 3] = ["Group", "With", "Route"];

static ROUTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\*?(gin\.(Default|New|Engine|RouterGroup|IRouter)|chi\.(NewRouter|Router|Mux)|echo\.(New|Echo|Group)|http\.(New)?ServeMux)\b",
    )
});

struct Function<'a> {
    name: String,
    /// The routers that its variables hold.
    variables: HashMap<String, String>,
    vocabulary: &'a Vocabulary,
}

pub(super) fn read(source: &Source<'_>, vocabulary: &Vocabulary, declared: &mut Declared) {
    let root = source.root();
    for definition in root.children().filter(Syntax::is_function) {
        let mut function = Function { name: definition.field_text("name"), variables: HashMap::new(), vocabulary };
        for node in definition.dfs() {
            function.note_variable(&node);
            if node.is_call() {
                function.read_call(&node, declared);
            }
        }
    }
}

fn is_group(node: &Node<'_>) -> bool {
    node.method_call().is_some_and(|(_, method)| GROUPS.contains(&method.as_str()))
}

impl Function<'_> {
    fn note_variable(&mut self, node: &Node<'_>) {
        let first = |field| node.field(field).and_then(|list| list.named_children().next());
        let (name, value) = match &*node.kind() {
            "short_var_declaration" | "assignment_statement" => (first("left"), first("right")),
            "parameter_declaration" => (node.field("name"), node.field("type")),
            _ => return,
        };
        let Some((name, value)) = name.zip(value) else { return };
        if is_group(&value) {
            self.variables.insert(name.text().into_owned(), id_of(&value));
        } else if ROUTER.is_match(&value.text()) {
            self.variables.entry(name.text().into_owned()).or_insert(self.name.clone());
        }
    }

    fn router_of(&self, value: &Node<'_>) -> Option<String> {
        if is_group(value) {
            return Some(id_of(value));
        }
        let takes_it = |closure: &Node<'_>| {
            let parameter = closure.field("parameters").and_then(|all| all.named_children().next());
            closure.is(&["func_literal"]) && parameter.is_some_and(|it| it.field_text("name") == value.text())
        };
        let group = value.ancestors().find(takes_it).and_then(|closure| closure.parent()?.parent()).filter(is_group);
        group.map(|call| id_of(&call)).or_else(|| self.variables.get(&*value.text()).cloned())
    }

    fn read_call(&self, call: &Node<'_>, declared: &mut Declared) {
        let arguments = call.arguments();
        let (receiver, method) = call.method_call().unzip();
        let known = receiver.as_ref().and_then(|receiver| self.router_of(receiver));
        let router = known.clone().unwrap_or(self.name.clone());
        let path = arguments.first().and_then(Syntax::literal);
        let rest = &arguments[usize::from(path.is_some())..];
        let middleware = || self.vocabulary.signs_in_all(rest.iter().filter(|it| !it.is_function()));
        match (method.as_deref().unwrap_or_default(), rest.last().and_then(Name::of)) {
            ("Group" | "With" | "Route", _) => {
                declared.mount(&router, path.unwrap_or_default(), call, middleware(), Name::local(id_of(call)));
            }
            ("Mount", Some(child)) => {
                declared.mount(&router, prefix_in(arguments.first().cloned()), call, Signs::default(), child)
            }
            ("Use", _) => declared.add_middleware(&router, String::new(), line_of(call), middleware()),
            (method, _) => match path.filter(|_| !rest.is_empty()).and_then(|path| verb_and_path(method, &path)) {
                Some((method, path)) if known.is_some() || rest.iter().all(|it| it.literal().is_none()) => {
                    let endpoint = Endpoint { method, handlers: Name::all_in(rest) };
                    declared.add_route(&router, path, call, self.vocabulary.signs_in_chain(rest), endpoint);
                }
                _ if known.is_some() && arguments.len() > 1 && verb_and_path(method, "/").is_some() => {
                    declared.has_unread_routes = true;
                }
                _ => self.read_handing_on(call, declared),
            },
        }
    }

    /// `users.Register(api)` adds that function's routes to `api`. One whose result is used may wrap it instead.
    fn read_handing_on(&self, call: &Node<'_>, declared: &mut Declared) {
        if let Some((router, callee)) = call.arguments().iter().find_map(|it| self.router_of(it)).zip(Name::of(call)) {
            declared.mount(&router, String::new(), call, Signs::default(), callee);
            if call.parent().is_some_and(|parent| !parent.is(&["expression_statement"])) {
                let signs = self.vocabulary.signs_in_all(&call.field("function"));
                declared.add_middleware(&router, String::new(), 0, Signs { validates: false, ..signs });
            }
        }
    }
}

fn verb_and_path(method: &str, pattern: &str) -> Option<(String, String)> {
    let (verb, path) = match (method, pattern.split_once(' ')) {
        ("Handle" | "HandleFunc", Some((verb, path))) => (verb.to_lowercase(), path.trim().to_owned()),
        // In net/http, a slash at the end stands for all below it.
        ("Handle" | "HandleFunc", None) if pattern.ends_with('/') => (ANY_METHOD.to_owned(), format!("{pattern}*")),
        ("Handle" | "HandleFunc" | "Any", None) => (ANY_METHOD.to_owned(), pattern.to_owned()),
        _ => (Some(method.to_lowercase()).filter(|verb| METHODS.contains(&verb.as_str()))?, pattern.to_owned()),
    };
    (path.starts_with('/') || (path.is_empty() && method == method.to_uppercase())).then_some((verb, path))
}
