//! `celld-operator status`.

use std::{collections::BTreeSet, fmt::Write};

use anyhow::Result;
use celld_api::{
    CelldFleet,
    fleet::{
        ConditionType, ExpansionReason, FleetReason, FleetStatus, PolicyReason, RolloutState, ShadowState, VersionCount,
    },
};
use celld_catalog::LoadState;
use celld_text::clean;
use clap::Args;
use comfy_table::{Table, presets};
use serde_json::{Value, json};

use super::{
    members::{self, Member},
    previews,
};
use crate::{
    client::{ClusterClient, FleetOrPreview},
    flags::{OperatorNamespaceFlag, ReportFormat},
    kubeconfig::ClusterFlags,
    output::{print, print_json},
};

#[derive(Args)]
pub struct Flags {
    /// One fleet or preview, to see in full
    fleet: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// List the fleets of all namespaces
    #[arg(short = 'A', long, conflicts_with = "fleet")]
    all_namespaces: bool,
    #[command(flatten)]
    operator: OperatorNamespaceFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
}

pub fn run(flags: &Flags) -> Result<()> {
    let cluster = ClusterClient::connect(&flags.cluster, "")?;
    if let Some(name) = &flags.fleet {
        return show_one(&cluster, flags, &cluster.fleet_or_preview(flags.namespace.as_deref(), name)?);
    }
    let namespace = if flags.all_namespaces {
        None
    } else {
        Some(flags.namespace.as_deref().unwrap_or(cluster.client.default_namespace()))
    };
    let fleets = cluster.fleets_in(namespace)?;
    let previews = previews::read(&cluster, namespace);
    let rejections = rejections(&cluster, flags, &fleets);
    if matches!(flags.output, ReportFormat::Text) {
        print(&describe_rejections(&rejections))?;
    }
    match (flags.output, namespace) {
        (ReportFormat::Json, _) => print_json(&json!({
            "fleets": fleets.iter().map(summary).collect::<Vec<_>>(),
            "previews": previews.iter().map(previews::summary).collect::<Vec<_>>(),
            "configurationRejected": rejections,
        })),
        (_, Some(name)) if fleets.is_empty() && previews.is_empty() => {
            print(&format!("There is no fleet in the namespace {name}; try -n or -A.\n"))
        }
        _ => {
            // The fleet of a preview is left out if the preview has its own row.
            let is_listed =
                |fleet: &&CelldFleet| fleet.preview().is_none_or(|(_, uid)| previews.iter().all(|it| it.uid() != uid));
            let header = ["NAMESPACE", "FLEET", "LAYOUT", "READY", "IMAGE", "APPLICATION", "CAPACITY", "WAITING FOR"];
            print(&table(header, fleets.iter().filter(is_listed).map(row)))?;
            let shadows: Vec<_> = fleets.iter().flat_map(differing_shadows).collect();
            if !shadows.is_empty() {
                let header = ["NAMESPACE", "FLEET", "SHADOW", "STATE", "DIFFERENCE"];
                print(&format!("\n{}", table(header, shadows.into_iter())))?;
            }
            if previews.is_empty() {
                return Ok(());
            }
            print(&format!("\n{}", table(previews::HEADER, previews.iter().map(previews::row))))
        }
    }
}

fn summary(fleet: &CelldFleet) -> Value {
    json!({"namespace": fleet.namespace(), "name": fleet.name(), "waitingFor": waiting_for(fleet), "status": fleet.status})
}

fn show_one(cluster: &ClusterClient, flags: &Flags, named: &FleetOrPreview) -> Result<()> {
    let mut report = json!({});
    let mut sections = Vec::from_iter(named.preview().map(previews::describe));
    if let Ok(fleet) = named.fleet() {
        let members = members::read(cluster, fleet)?;
        let rejections = rejections(cluster, flags, std::slice::from_ref(fleet));
        report = summary(fleet);
        report["members"] = json!(members);
        report["configurationRejected"] = json!(rejections);
        sections.push(describe_rejections(&rejections) + &describe(fleet, &members)?);
    }
    if let Some(preview) = named.preview() {
        report["preview"] = previews::summary(preview);
    }
    match flags.output {
        ReportFormat::Text => print(&sections.join("\n")),
        ReportFormat::Json => print_json(&report),
    }
}

/// Describes the versions of the application that the members run, or returns `None` if no member reports one.
pub fn application_versions(fleet: &CelldFleet) -> Option<String> {
    let application = fleet.status.as_ref()?.application.as_ref().filter(|it| it.expected_nodes > 0)?;
    if let Some(agreed) = &application.observed_version {
        return Some(agreed.version.clone());
    }
    let describe = |it: &VersionCount| format!("{} on {} of {}", it.version, it.nodes, application.expected_nodes);
    let versions: Vec<_> = application.versions.iter().map(describe).collect();
    (!versions.is_empty()).then(|| versions.join(", "))
}

/// Returns the tag of the fleet's image or, if it has none, the start of its digest.
fn short_image(fleet: &CelldFleet) -> Option<String> {
    let (name, digest) = fleet.status.as_ref()?.runtime_image.as_ref()?.split_once('@')?;
    let last_part = name.rsplit('/').next()?;
    Some(if last_part.contains(':') { last_part.to_owned() } else { format!("{last_part}@{digest:.19}") })
}

/// Returns why the latest configuration was rejected, for the release that the flags name and for each release that serves
/// one of the fleets. A user who may not read a release's namespace sees nothing of that release.
fn rejections(cluster: &ClusterClient, flags: &Flags, fleets: &[CelldFleet]) -> Vec<String> {
    let serving = fleets.iter().filter_map(|fleet| Some(&fleet.status.as_ref()?.operator.as_ref()?.namespace));
    let namespaces: BTreeSet<_> = serving.chain([&flags.operator.operator_namespace]).collect();
    let describe = |namespace: &String| {
        let report = cluster.load_report(namespace).ok()?.filter(|report| report.state == LoadState::Rejected)?;
        Some(format!("The operator in {namespace} has rejected its latest configuration: {}", report.errors.join(". ")))
    };
    namespaces.into_iter().filter_map(describe).collect()
}

fn describe_rejections(rejections: &[String]) -> String {
    rejections.iter().map(|sentence| clean(sentence, 4096) + "\n\n").collect()
}

/// Returns a row for each of the fleet's shadow plugins that disagrees with the plugin in force, or fails.
fn differing_shadows(fleet: &CelldFleet) -> Vec<[String; 5]> {
    let shadows = fleet.status.iter().flat_map(|status| &status.shadows);
    shadows
        .filter(|shadow| matches!(shadow.state, ShadowState::Disagrees | ShadowState::Failed))
        .map(|shadow| {
            [
                fleet.namespace().to_owned(),
                fleet.name().to_owned(),
                format!("{} ({})", shadow.name, shadow.role),
                format!("{:?}", shadow.state),
                clean(shadow.message.as_deref().unwrap_or_default(), 100),
            ]
        })
        .collect()
}

fn row(fleet: &CelldFleet) -> [String; 8] {
    let status = fleet.status.clone().unwrap_or_default();
    let ready = format!("{}/{}", status.ready_replicas, status.applied_replicas);
    let capacity = status.capacity.and_then(|capacity| capacity.reason);
    let waiting = waiting_for(fleet).into_iter().next().map(|sentence| clean(&sentence, 100));
    [
        fleet.namespace().to_owned(),
        fleet.name().to_owned(),
        format!("{:?}", fleet.layout()),
        ready,
        short_image(fleet).unwrap_or_default(),
        application_versions(fleet).unwrap_or_default(),
        capacity.unwrap_or_default(),
        waiting.unwrap_or_default(),
    ]
}

/// Returns one sentence for each thing in the fleet's status that is unfinished or wrong.
pub fn waiting_for(fleet: &CelldFleet) -> Vec<String> {
    let Some(status) =
        fleet.status.as_ref().filter(|status| Some(status.observed_generation) == fleet.metadata.generation)
    else {
        return vec!["The operator, which has not seen the latest spec; check that it runs".to_owned()];
    };
    let problem = |kind: ConditionType, healthy_reason: &str| {
        status
            .condition(kind)
            .filter(|it| it.reason != healthy_reason)
            .map(|it| format!("{}: {}", it.reason, it.message))
    };
    let rollout = status.rollout.as_ref().filter(|rollout| rollout.state != RolloutState::Current);
    let rollout = rollout.map(|rollout| {
        format!(
            "Rollout {:?}: {}",
            rollout.state,
            rollout.message.as_deref().unwrap_or("a change of policy is under way")
        )
    });
    let route = status.condition(ConditionType::RoutingReady).filter(|it| it.status != true.into());
    let route = route.map(|it| format!("{}: {}", it.reason, it.message));
    [
        problem(ConditionType::Ready, FleetReason::Provisioned.as_ref()),
        problem(ConditionType::PolicyReady, PolicyReason::PoliciesActive.as_ref()),
        problem(ConditionType::DisksExpanded, ExpansionReason::Expanded.as_ref()),
        route,
        rollout,
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn describe(fleet: &CelldFleet, members: &[Member]) -> Result<String> {
    let FleetStatus {
        ready_replicas,
        applied_replicas,
        desired_replicas,
        runtime_image,
        capacity,
        policies,
        shadows,
        ..
    } = fleet.status.clone().unwrap_or_default();
    let mut text = format!(
        "{}/{}: {:?}, {ready_replicas} of {applied_replicas} members Ready, {desired_replicas} desired\n",
        fleet.namespace(),
        fleet.name(),
        fleet.layout()
    );
    let mut line = |title: &str, value: &str| writeln!(text, "{title:13}{}", clean(value, 4096));
    let waiting = waiting_for(fleet);
    if waiting.is_empty() {
        line("Waiting for", "nothing")?;
    }
    for sentence in &waiting {
        line("Waiting for", sentence)?;
    }
    line("Image", runtime_image.as_deref().unwrap_or("none yet"))?;
    line("Application", application_versions(fleet).as_deref().unwrap_or("no member reports a version"))?;
    let in_zone = |zone: &String| {
        format!("{zone} {}", members.iter().filter(|member| member.zone.as_ref() == Some(zone)).count())
    };
    let knows_zones = members.iter().any(|member| member.zone.is_some());
    let zones = fleet.spec.placement.zones.iter();
    let zones: Vec<_> = zones.map(|zone| if knows_zones { in_zone(zone) } else { zone.clone() }).collect();
    line("Zones", &if zones.is_empty() { "any".to_owned() } else { zones.join(", ") })?;
    let decision = capacity.map(|it| {
        format!(
            "{}, recommends {} ({}): {}",
            it.mode.unwrap_or_default(),
            it.desired_replicas,
            it.reason.unwrap_or_default(),
            it.message.unwrap_or_default()
        )
    });
    line("Capacity", decision.as_deref().unwrap_or("no autoscaling"))?;

    let member_row = |member: &Member| {
        let disk = member
            .disk
            .as_ref()
            .map(|disk| format!("{} {} {}", disk.claim, disk.phase, disk.size.as_deref().unwrap_or_default()));
        let [node, zone, disk] = [member.node.clone(), member.zone.clone(), disk].map(Option::unwrap_or_default);
        [
            member.name.clone(),
            member.state.clone().unwrap_or_else(|| "no Pod".to_owned()),
            member.restarts.to_string(),
            node,
            zone,
            disk,
        ]
    };
    write!(
        text,
        "\n{}",
        table(["MEMBER", "STATE", "RESTARTS", "NODE", "ZONE", "DISK"], members.iter().map(member_row))
    )?;
    let active =
        policies.into_iter().map(|it| [it.role, it.name, format!("{:?}", it.state), it.digest.unwrap_or_default()]);
    let shadow_rows = shadows.into_iter().map(|it| {
        [format!("{} (shadow)", it.role), it.name, format!("{:?}", it.state), it.message.unwrap_or_default()]
    });
    write!(text, "\n{}", table(["ROLE", "PLUGIN", "STATE", "DETAILS"], active.chain(shadow_rows)))?;
    Ok(text)
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    let cell = |text: String| if text.is_empty() { "-".to_owned() } else { clean(&text, 400) };
    table.load_preset(presets::NOTHING).set_header(header).add_rows(rows.map(|row| row.map(cell)));
    table.trim_fmt() + "\n"
}
