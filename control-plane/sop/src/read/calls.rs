//! Checks each `call` against the SOP that it names.

use crate::diagnostic::{Diagnostic, Problems};
use crate::{Argument, Call, Callee, Known, Lookup, names};

pub(super) fn check(call: &Call, path: &str, known: &Known<'_>, problems: &Problems) {
    let Some(target) = call.sop.literal() else { return };
    let error = |message: String, remedy: String| problems.add(Diagnostic::error(call.sop.span, message, remedy));
    let inputs = match (known.sops)(&Callee::of(target, path)) {
        Lookup::Found(inputs) => inputs,
        Lookup::Missing { remedy } => return error(format!("there is no SOP `{target}`"), remedy),
        Lookup::Unchecked => return,
    };
    for name in call.with.keys().filter(|name| !inputs.contains_key(*name)) {
        error(format!("`{target}` has no input `{name}`"), names::suggest(name, inputs.keys().map(String::as_str)));
    }
    for (name, input) in &inputs {
        match call.with.get(name) {
            None | Some(Argument::Nothing) if input.default.is_none() => {
                error(format!("`{target}` needs the input `{name}`"), format!("add `with: {{ {name}: … }}`"));
            }
            Some(Argument::Value(value))
                if value.literal().is_some_and(|text| input.kind.convert(&text.into()).is_none()) =>
            {
                let message = format!("the input `{name}` of `{target}` must be {}", input.kind.expectation());
                problems.add(Diagnostic::error(value.span, message, "change the value"));
            }
            _ => {}
        }
    }
}
