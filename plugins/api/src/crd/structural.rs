//! Turns a derived JSON Schema into the structural form that an API server takes.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

/// Returns the OpenAPI schema of a resource.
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
    // schemars derives one `oneOf` alternative for each documented variant of an enum.
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), variants.iter().map(|variant| variant["const"].clone()).collect());
    }
    // schemars derives a null default for a field that is omitted when zero. Such a field must have no default, or the
    // API server would store the zero again.
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}
