//! Conversion between JSON and `google.protobuf.Struct`.

use prost_types::value::Kind;
use prost_types::{ListValue, NullValue, Struct};
use serde_json::{Map, Value};

/// Below this, every whole number is exact as a double.
const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;

pub fn to_struct(object: Map<String, Value>) -> Struct {
    Struct { fields: object.into_iter().map(|(key, value)| (key, to_proto(value))).collect() }
}

pub fn from_struct(message: Struct) -> Map<String, Value> {
    message.fields.into_iter().map(|(key, value)| (key, from_proto(value))).collect()
}

fn to_proto(value: Value) -> prost_types::Value {
    let kind = match value {
        Value::Null => Kind::NullValue(NullValue::NullValue.into()),
        Value::Bool(flag) => Kind::BoolValue(flag),
        // A double would round it, and an id that is nearly right is worse than one in quotes.
        Value::Number(number)
            if !number.is_f64() && number.as_f64().is_some_and(|near| near.abs() >= EXACT_INTEGERS) =>
        {
            Kind::StringValue(number.to_string())
        }
        Value::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Value::String(text) => Kind::StringValue(text),
        Value::Array(items) => Kind::ListValue(ListValue { values: items.into_iter().map(to_proto).collect() }),
        Value::Object(object) => Kind::StructValue(to_struct(object)),
    };
    prost_types::Value { kind: Some(kind) }
}

fn from_proto(value: prost_types::Value) -> Value {
    match value.kind {
        None | Some(Kind::NullValue(_)) => Value::Null,
        Some(Kind::BoolValue(flag)) => flag.into(),
        // A Struct has only doubles, and 3 should not come back as 3.0.
        Some(Kind::NumberValue(number)) if number.fract() == 0.0 && number.abs() < EXACT_INTEGERS => {
            (number as i64).into()
        }
        Some(Kind::NumberValue(number)) => number.into(),
        Some(Kind::StringValue(text)) => text.into(),
        Some(Kind::ListValue(list)) => list.values.into_iter().map(from_proto).collect(),
        Some(Kind::StructValue(object)) => from_struct(object).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_comes_back_as_it_went_with_whole_numbers_whole() {
        let text = r#"{"count":3,"items":[true,null,"x",{"share":0.5}]}"#;
        let object = serde_json::from_str(text).unwrap();
        assert_eq!(Value::from(from_struct(to_struct(object))).to_string(), text);
    }

    #[test]
    fn an_integer_that_no_double_holds_becomes_text() {
        assert_eq!(from_proto(to_proto(9_007_199_254_740_993_u64.into())), "9007199254740993");
    }
}
