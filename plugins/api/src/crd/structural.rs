//! Turns a derived JSON Schema into the structural form that an API server takes.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

/// The OpenAPI schema of a resource.
pub fn schema<K: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(restructure));
    let mut schema = settings.into_generator().into_root_schema_for::<K>().to_value();
    let properties = &mut schema["properties"];
    properties["apiVersion"] = json!({"type": "string"});
    properties["kind"] = json!({"type": "string"});
    properties["metadata"] = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    schema
}

fn restructure(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("title");
    // An optional field is simply not required: the API server drops a null.
    if let Some(Value::Array(mut choices)) = schema.remove("anyOf")
        && let Value::Object(present) = choices.swap_remove(0)
    {
        for (key, value) in present {
            schema.entry(key).or_insert(value);
        }
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        schema.insert("type".into(), types[0].clone());
    }
    // Documented variants are derived as one alternative each.
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), variants.iter().map(|variant| variant["const"].clone()).collect());
    }
    // Derived for fields that are omitted when zero, where a stored default would bring the zero back.
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}
