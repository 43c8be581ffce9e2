//! Fuzzes the render guard with answers that are made of the built-in's answer and a list of edits.

use std::sync::LazyLock;

use celld_api::{CelldFleet, fleet::Part};
use celld_guard::Stage;
use celld_model::Options;
use celld_sdk::{
    render::{Objects, RenderPolicy},
    testing,
};
use serde_json::{Value, json};

/// No plugin without a grant may change these fields.
const FIXED: [&str; 7] = [
    "/spec/selector",
    "/spec/updateStrategy",
    "/spec/volumeClaimTemplates/0/spec",
    "/spec/template/spec/containers/0/image",
    "/spec/template/spec/containers/0/volumeMounts",
    "/spec/template/spec/containers/1",
    "/spec/template/spec/volumes",
];

static BUILT_IN: LazyLock<(CelldFleet, Vec<String>)> = LazyLock::new(|| {
    let routing = json!({"hostnames": ["a.example.com"], "source": {"namespace": "edge", "podLabels": {"a": "b"}}, "gateway": {"name": "edge"}});
    let fleet = testing::fleet(
        json!({"profile": "PersistentFleet", "storage": {"storageClassName": "disks"}, "routing": routing}),
    );
    let mut input = testing::render_input(fleet.clone());
    let mut objects = Objects::default();
    input.reservation = celld_model::reservation::name_for(&fleet);
    celld_render::Builtin::default().render(&input, &mut objects).expect("the built-in renders this fleet");
    (fleet, objects.into_json())
});

/// Checks one answer with the guard. A line of the form `INDEX POINTER JSON` is merged into one place of one object.
/// Any other line is added as a further document.
pub fn check_with_guard(bytes: &[u8]) {
    let (fleet, built_in) = &*BUILT_IN;
    let mut documents = built_in.clone();
    for line in String::from_utf8_lossy(bytes).lines().take(8) {
        if edit(&mut documents, line).is_none() {
            documents.push(line.to_owned());
        }
    }

    let [baseline, stage] = [built_in.clone(), documents].map(|documents| Stage {
        plugin: "fuzzed",
        is_builtin: false,
        grants: &[],
        documents,
    });
    let Ok(rendered) = celld_guard::check_render(
        fleet,
        &Options::default(),
        false,
        &baseline,
        &[stage],
        celld_guard::InUse::default(),
    ) else {
        return assert!(!bytes.is_empty(), "the guard refuses the built-in");
    };
    // Without a grant, a plugin may change nothing in the spec of any object but the workload.
    for (part, own) in
        celld_guard::objects_of(fleet, built_in).into_iter().flatten().filter(|(part, _)| *part != Part::Workload)
    {
        let is_held_back = part.is_routing() && rendered.routing_error.is_some();
        assert_eq!(
            rendered.objects.get(&part).map(|object| &object["spec"]),
            Some(&own["spec"]).filter(|_| !is_held_back)
        );
    }
    let expected: Value = built_in.last().and_then(|workload| workload.parse().ok()).unwrap_or_default();
    for pointer in FIXED {
        let is_absent = |value: &&Value| value.is_null() || **value == json!([]);
        assert_eq!(
            rendered.objects[&Part::Workload].pointer(pointer).filter(|it| !is_absent(it)),
            expected.pointer(pointer),
            "{pointer}"
        );
    }
}

fn edit(documents: &mut [String], line: &str) -> Option<()> {
    let mut words = line.splitn(3, ' ');
    let document = documents.get_mut(words.next()?.parse::<usize>().ok()?)?;
    let mut object: Value = document.parse().ok()?;
    testing::merge(object.pointer_mut(words.next()?)?, words.next()?.parse().ok()?);
    *document = object.to_string();
    Some(())
}
