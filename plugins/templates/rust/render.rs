//! A render stage: follows the built-in, and adds labels to the members' Pods.

use std::collections::BTreeMap;

use celld_sdk::{
    Result,
    render::{Input, Objects, RenderPolicy},
};

/// The plugin's `settings` in the operator's configuration.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Policy {
    labels: BTreeMap<String, String>,
}

impl RenderPolicy for Policy {
    fn render(&self, _: &Input, objects: &mut Objects) -> Result<()> {
        objects.edit_pod(|pod| pod.labels.extend(self.labels.clone()))
    }
}

celld_sdk::export_render!(Policy);

#[cfg(test)]
mod tests {
    use celld_sdk::testing;
    use serde_json::json;

    use super::*;

    #[test]
    fn pods_get_the_labels() {
        let (input, mut objects) = (testing::render_input(testing::fleet(json!({}))), Objects::default());
        celld_render::Builtin::default().render(&input, &mut objects).unwrap();
        Policy { labels: [("team".to_owned(), "web".to_owned())].into() }.render(&input, &mut objects).unwrap();
        assert_eq!(objects.pod().unwrap().unwrap().labels["team"], "web");
    }
}
