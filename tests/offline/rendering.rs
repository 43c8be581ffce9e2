//! Tests what the built-in renders. The expected objects are written by hand, as any change restarts every fleet.

use serde_json::{Value, json};

use crate::support::{Folder, fleet, items, merged, ordered, persistent, text, yaml};

struct Objects(Vec<Value>);

fn render_with(flags: &str, metadata: Value, spec: Value) -> Objects {
    let fleet = merged(fleet("fleets", "shop", spec), json!({"metadata": merged(json!({"uid": "UID"}), metadata)}));
    let list = Folder::new().pipe(&format!("render -f - -o json {flags}"), &fleet.to_string()).json();
    assert_eq!((text(&list["apiVersion"]), text(&list["kind"])), ("v1", "List"));
    Objects(items(&list["items"]).to_vec())
}

fn render(spec: Value) -> Objects {
    render_with("", json!({}), spec)
}

impl Objects {
    fn workload(&self) -> &Value {
        &self.0.iter().find(|object| object["spec"].get("template").is_some()).unwrap()["spec"]
    }

    fn pod(&self) -> &Value {
        &self.workload()["template"]["spec"]
    }

    /// Returns the variables after the twelve that every member has, each as `NAME=value`.
    fn extra_env(&self) -> Vec<String> {
        let line = |variable: &Value| {
            let (secret, field) =
                (&variable["valueFrom"]["secretKeyRef"], &variable["valueFrom"]["fieldRef"]["fieldPath"]);
            let value = match variable.get("value") {
                Some(value) => format!("={}", text(value)),
                None if secret.is_object() => format!("<-{}/{}", text(&secret["name"]), text(&secret["key"])),
                None if field.is_string() => format!("<-{}", text(field)),
                None => String::new(),
            };
            format!("{}{value}", text(&variable["name"]))
        };
        items(&self.pod()["containers"][0]["env"])[12..].iter().map(line).collect()
    }

    /// Returns the egress rules after the four that every fleet has.
    fn extra_egress(&self) -> Value {
        items(&self.0[0]["spec"]["egress"])[4..].into()
    }
}

#[test]
fn a_persistent_fleet_is_rendered_exactly() {
    let objects = render(merged(persistent(), json!({"storage": {"bucket": "legacy-bucket"}})));
    assert_eq!(Value::from(objects.0), yaml(include_str!("persistent_fleet.yaml")));
}

#[test]
fn a_deployment_differs_in_strategy_disk_and_identity() {
    let objects = render(json!({"storage": {"sizeGiB": 5}}));
    let mut workload = objects.workload().clone();
    workload.as_object_mut().unwrap().remove("template");
    let expected = "{replicas: 3, selector: {matchLabels: {celld.eric.dev/fleet-uid: UID}},
        strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1, maxSurge: 0}}}";
    assert_eq!((text(&objects.0[4]["kind"]), workload), ("Deployment", yaml(expected)));

    let container = &objects.pod()["containers"][0];
    assert_eq!(objects.pod()["volumes"], yaml("[{name: data, emptyDir: {sizeLimit: 5Gi}}]"));
    assert_eq!(
        container["resources"],
        yaml(
            "{requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 5Gi}, limits: {memory: 1Gi, ephemeral-storage: 5Gi}}"
        )
    );
    let env = &container["env"];
    assert_eq!(
        [&env[1]["valueFrom"]["fieldRef"]["fieldPath"], &env[2]["value"], &env[5]["value"]],
        ["metadata.uid", "$(POD_IP):8081", "bucket"]
    );
}

#[test]
fn an_ordered_fleet_is_gated_and_has_no_claims() {
    let objects = render(ordered());
    assert_eq!(objects.0[4]["kind"], "StatefulSet");
    assert_eq!(objects.pod()["schedulingGates"], yaml("[{name: celld.eric.dev/bucket-zone}]"));
    assert!(
        objects.workload().get("volumeClaimTemplates").is_none()
            && objects.pod().get("topologySpreadConstraints").is_none()
    );
    assert_eq!(objects.pod()["containers"][0]["env"][2]["value"], "$(POD_IP):8081");
}

#[test]
fn relaxed_placement_only_prefers() {
    let members = "labelSelector: {matchLabels: {celld.eric.dev/fleet-uid: UID}}";
    let hosts = format!(
        "{{preferredDuringSchedulingIgnoredDuringExecution: [{{weight: 100, podAffinityTerm: {{{members}, topologyKey: kubernetes.io/hostname}}}}]}}"
    );
    let zones = format!(
        "[{{{members}, maxSkew: 1, topologyKey: topology.kubernetes.io/zone, nodeAffinityPolicy: Honor, nodeTaintsPolicy: Honor, whenUnsatisfiable: ScheduleAnyway}}]"
    );
    for layout in [json!({}), ordered(), persistent()] {
        let objects = render(merged(layout, json!({"placement": {"mode": "Relaxed"}})));
        assert_eq!(
            (&objects.pod()["affinity"]["podAntiAffinity"], &objects.pod()["topologySpreadConstraints"]),
            (&yaml(&hosts), &yaml(&zones))
        );
    }
}

#[test]
fn every_optional_variable_has_its_place() {
    let objects = render(yaml(
        "
storage:
  prefix: p-1
  previewFleetRef: {name: parent, uid: '1'}
  scratch: {request: 64Mi, limit: 512Mi}
  endpoint: {url: 'http://minio:9000/', credentialsSecretName: store, egress: {podLabels: {app: minio}}}
execution: {cpuRequest: '0.5', cpuLimit: '2', memoryRequest: 1Gi, memoryLimit: 2Gi, maxResidentCells: 400, idleEvictSeconds: 30}
lifecycle: {shutdownSeconds: 40, terminationGraceSeconds: 60}
env: [{name: CELLD_Z, value: z}, {name: CELLD_EMPTY, value: ''}, {name: CELLD_A, secretKeyRef: {name: s, key: k}}]
telemetry:
  {collectorURL: 'https://127.0.0.5/otlp', egress: {cidr: 127.0.0.5/32}, sampler: parentbased_traceidratio, samplerArg: '0.5',
   flushMilliseconds: 1, flushBytes: 2, headersSecretKeyRef: {name: otel, key: headers}}
export:
  {classes: [B, A], excludeTables: [A.x, B.y], maxTransactionBytes: 3, maxRecordBytes: 4, queueBytes: 5,
   bucket: {name: changes, flushMilliseconds: 6, flushBytes: 7, retentionDays: 30}}
",
    ));
    let expected = "CELLD_MAX_RESIDENT_CELLS=400 CELLD_IDLE_EVICT_S=30 S3_ENDPOINT=http://minio:9000/ AWS_ALLOW_HTTP=true
        AWS_ACCESS_KEY_ID<-store/accessKeyId AWS_SECRET_ACCESS_KEY<-store/secretAccessKey CELLD_Z=z CELLD_EMPTY CELLD_A<-s/k
        CELLD_OTEL=https://127.0.0.5/otlp POD_NAME<-metadata.name
        OTEL_RESOURCE_ATTRIBUTES=k8s.namespace.name=fleets,k8s.pod.name=$(POD_NAME),celld.fleet.name=shop
        OTEL_TRACES_SAMPLER=parentbased_traceidratio OTEL_TRACES_SAMPLER_ARG=0.5 CELLD_OTEL_FLUSH_MS=1 CELLD_OTEL_FLUSH_BYTES=2
        OTEL_EXPORTER_OTLP_HEADERS<-otel/headers CELLD_EXPORT=1 CELLD_EXPORT_CLASSES=B,A CELLD_EXPORT_TABLES=A.x,B.y
        CELLD_EXPORT_MAX_TX_BYTES=3 CELLD_EXPORT_MAX_RECORD_BYTES=4 CELLD_EXPORT_QUEUE_BYTES=5 CELLD_EXPORT_SINK=bucket
        CELLD_EXPORT_BUCKET=changes CELLD_EXPORT_FLUSH_MS=6 CELLD_EXPORT_FLUSH_BYTES=7 CELLD_EXPORT_RETENTION=30d";
    assert_eq!(objects.extra_env(), expected.split_whitespace().collect::<Vec<_>>());

    let container = &objects.pod()["containers"][0];
    assert_eq!([&container["env"][3]["value"], &container["env"][10]["value"]], ["s3://fleets-shop/p-1", "40000"]);
    assert_eq!(objects.pod()["terminationGracePeriodSeconds"], 60);
    assert_eq!(objects.pod()["volumes"][0]["emptyDir"]["sizeLimit"], "512Mi");
    let resources = "{requests: {cpu: '0.5', memory: 1Gi, ephemeral-storage: 64Mi}, limits: {cpu: '2', memory: 2Gi, ephemeral-storage: 512Mi}}";
    assert_eq!(container["resources"], yaml(resources));
    let egress = "[{to: [{podSelector: {matchLabels: {app: minio}}}], ports: [{protocol: TCP, port: 9000}]},
        {to: [{ipBlock: {cidr: 127.0.0.5/32}}], ports: [{protocol: TCP, port: 443}]}]";
    assert_eq!(objects.extra_egress(), yaml(egress));
}

#[test]
fn the_kafka_sink_gets_its_secret_and_one_rule() {
    let kafka = "{export: {sink: Kafka, kafka: {brokers: ['a:9094', '[::1]:9092', 'c:9094'], topic: t, retryMilliseconds: 8, auth: AwsMskIam,
        propertiesSecretKeyRef: {name: kafka, key: client.properties}, egress: {namespace: streams, podLabels: {app: kafka}}}}}";
    let objects = render(merged(persistent(), yaml(kafka)));
    let expected = "CELLD_EXPORT=1 CELLD_EXPORT_SINK=kafka CELLD_EXPORT_KAFKA_BROKERS=a:9094,[::1]:9092,c:9094 CELLD_EXPORT_TOPIC=t
        CELLD_EXPORT_RETRY_MS=8 CELLD_EXPORT_KAFKA_PROPERTIES=/etc/celld/export/client.properties CELLD_EXPORT_KAFKA_AUTH=aws-msk-iam";
    assert_eq!(objects.extra_env(), expected.split_whitespace().collect::<Vec<_>>());
    assert_eq!(objects.pod()["volumes"], yaml("[{name: export-kafka, secret: {secretName: kafka, defaultMode: 288}}]"));
    assert_eq!(
        objects.pod()["containers"][0]["volumeMounts"][1],
        yaml("{name: export-kafka, mountPath: /etc/celld/export, readOnly: true}")
    );
    let egress = "[{to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: streams}}, podSelector: {matchLabels: {app: kafka}}}],
        ports: [{protocol: TCP, port: 9094}, {protocol: TCP, port: 9092}]}]";
    assert_eq!(objects.extra_egress(), yaml(egress));
}

#[test]
fn the_token_the_mesh_and_pod_annotations_mark_the_template() {
    let objects = render(yaml("{maintenance: {restartToken: one}, podAnnotations: {team: web}, mesh: {istio: {}}}"));
    let expected = "
labels: {celld.eric.dev/fleet-uid: UID, celld.eric.dev/fleet: shop, sidecar.istio.io/inject: 'true'}
annotations: {team: web, celld.eric.dev/restart-token: one, sidecar.istio.io/nativeSidecar: 'true',
  traffic.sidecar.istio.io/excludeOutboundIPRanges: 169.254.170.23/32}";
    assert_eq!(objects.workload()["template"]["metadata"], yaml(expected));
    let istiod = "[{to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: istio-system}}, podSelector: {matchLabels: {app: istiod}}}],
        ports: [{protocol: TCP, port: 15012}]}]";
    assert_eq!(objects.extra_egress(), yaml(istiod));
}

#[test]
fn a_fleet_that_left_the_mesh_declines_the_sidecar() {
    let objects = render_with(
        "",
        yaml("{annotations: {celld.eric.dev/istio-control-plane: istio-system}}"),
        json!({"maintenance": {"restartToken": ""}}),
    );
    assert_eq!(
        objects.workload()["template"]["metadata"],
        yaml("{labels: {celld.eric.dev/fleet-uid: UID, sidecar.istio.io/inject: 'false'}}")
    );
    assert_eq!(objects.extra_egress(), json!([]));
}

#[test]
fn the_operators_flags_reach_the_objects() {
    let objects = render_with("--local-test --operator-namespace ops", json!({}), persistent());
    let expected = "S3_ENDPOINT=http://minio.celld-test-store.svc:9000 AWS_ALLOW_HTTP=true AWS_ACCESS_KEY_ID=qualification AWS_SECRET_ACCESS_KEY=qualification-only";
    assert_eq!(objects.extra_env().join(" "), expected);
    assert_eq!(objects.extra_egress()[0]["ports"][0]["port"], 9000);
    assert_eq!(
        objects.0[0]["spec"]["ingress"][0]["from"][1]["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"],
        "ops"
    );
    let mode = |objects: Objects| objects.workload()["volumeClaimTemplates"][0]["spec"]["accessModes"][0].clone();
    assert_eq!(
        [mode(objects), mode(render_with("--local-test --local-rwop", json!({}), persistent()))],
        ["ReadWriteOnce", "ReadWriteOncePod"]
    );
}

#[test]
fn without_an_image_there_is_no_workload() {
    let kinds: Vec<_> = render(json!({"runtimeImage": null})).0.iter().map(|object| object["kind"].clone()).collect();
    assert_eq!(kinds, ["NetworkPolicy", "PodDisruptionBudget", "Service", "Service"]);
}

#[test]
fn text_stays_text_in_the_yaml_output() {
    let values = [
        "yes",
        "off",
        "y",
        "010",
        "1e3",
        "0x1f",
        "1_000",
        "1:30",
        "null",
        "~",
        "2030-01-01",
        "a: b",
        "#c",
        " d ",
        "e\n---\nf: g\n",
        "*h",
        "<<",
        "=",
        "\u{85}\u{2028}\x1b",
    ];
    let annotations: Value =
        values.iter().enumerate().map(|(index, value)| (format!("k{index}"), json!(value))).collect();
    let input = fleet("fleets", "shop", json!({"podAnnotations": annotations})).to_string();
    let [as_yaml, as_json] =
        ["yaml", "json"].map(|format| Folder::new().pipe(&format!("render -f - -o {format}"), &input));
    let documents = celld_manifest::read(as_yaml.out.as_bytes()).unwrap();
    assert_eq!(documents.into_iter().map(|document| document.value).collect::<Value>(), as_json.json()["items"]);
    assert_eq!(as_json.json()["items"][4]["spec"]["template"]["metadata"]["annotations"], annotations);
}

#[test]
fn a_policy_can_edit_every_manifest_as_json() {
    let documents = ["a", "b"].map(|name| json!({"kind": "Service", "metadata": {"name": name}}).to_string());
    let mut objects = celld_sdk::render::Objects::from_json(documents.into()).unwrap();
    objects.edit_each(|manifest| manifest["metadata"]["labels"] = json!({"team": "web"})).unwrap();
    assert_eq!(objects.into_json().concat().matches(r#""team":"web""#).count(), 2);
}
