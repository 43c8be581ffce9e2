//! Tests each limit of the sandbox with a real guest that stays within it, and one that exceeds it.

use std::{
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use celld_sandbox::{
    Bytes, Call, Compiler, EngineLimits, Failure, InstanceSlots, Limit, Limits, LoadError, Module, Plugin,
    ProcessMemory, Role, Sandbox, capacity, healing, render, validation,
};
use celld_testbed::guests;
use serde_json::{Value, json};

use crate::support::{PROGRAM, assert_has};

static CONFIGURABLE: LazyLock<Module> = LazyLock::new(|| compile(guests::CONFIGURABLE, Limits::default()).unwrap());

fn sandbox(limits: EngineLimits) -> Sandbox {
    Sandbox::new(limits, Compiler { program: PROGRAM.into(), arguments: vec!["compile-plugin".into()] }).unwrap()
}

fn compile(bytes: &[u8], limits: Limits) -> Result<Module, LoadError> {
    sandbox(EngineLimits::default()).compile(bytes, &limits)
}

fn refusal(bytes: &[u8], limits: Limits) -> LoadError {
    compile(bytes, limits).err().unwrap()
}

fn configurable(limits: Limits) -> Plugin {
    Plugin::new("configurable", CONFIGURABLE.clone(), limits).unwrap()
}

fn fleet() -> String {
    json!(celld_sdk::testing::fleet(json!({}))).to_string()
}

fn validate(plugin: &Plugin, settings: Value) -> Call<Vec<validation::Finding>> {
    plugin.validate(&validation::Input {
        settings: settings.to_string(),
        now: 0,
        operation: validation::Operation::Create,
        kind: "CelldFleet".into(),
        object: fleet(),
        old_object: None,
        user: None,
        related: Vec::new(),
        extra: "{}".into(),
    })
}

fn failure(limits: Limits, settings: Value) -> Option<Failure> {
    validate(&configurable(limits), settings).answer.err().map(|error| error.failure)
}

#[test]
fn fuel_ends_an_endless_loop() {
    let limits = Limits::default();
    assert_eq!(failure(limits, json!({"spin": 1_000_000})), None);
    assert_eq!(failure(limits, json!({"spin": -1})), Some(Limit::Fuel(limits.fuel).into()));
}

#[test]
fn the_clock_ends_a_loop_that_has_fuel_to_spare() {
    let limits = Limits { fuel: u64::MAX, timeout: Duration::from_secs(1), ..Limits::default() };
    assert_eq!(failure(limits, json!({"spin": 1000})), None);
    assert_eq!(failure(limits, json!({"spin": -1})), Some(Limit::Timeout(limits.timeout).into()));
}

#[test]
fn memory_stops_growing_at_its_limit() {
    let limits = Limits::default();
    assert_eq!(failure(limits, json!({"allocateMib": 10})), None);
    assert_eq!(failure(limits, json!({"allocateMib": 20})), Some(Limit::Memory(limits.memory).into()));
    assert_eq!(failure(Limits { memory: Bytes::mib(32), ..limits }, json!({"allocateMib": 20})), None);
}

#[test]
fn endless_recursion_meets_the_stack_limit() {
    assert_eq!(failure(Limits::default(), json!({"recurse": 1000})), None);
    assert_eq!(failure(Limits::default(), json!({"recurse": -1})), Some(Limit::Stack(Bytes::kib(512)).into()));
}

#[test]
fn a_panic_is_reported_in_the_guests_words_and_leaves_nothing_behind() {
    let plugin = configurable(Limits::default());
    let error = validate(&plugin, json!({"panic": "no\x1b[31m luck"})).answer.unwrap_err().to_string();
    assert_has(&error, &["plugin configurable failed: it trapped", "no [31m luck"]);
    assert!(validate(&plugin, json!({})).answer.is_ok());
}

#[test]
fn an_error_from_a_guest_is_cleaned_and_cut() {
    let Some(Failure::Declined(reason)) = failure(Limits::default(), json!({"decline": "a\nb".repeat(5000)})) else {
        panic!()
    };
    assert!(reason.starts_with("a ba b") && reason.len() <= 800, "{reason}");
}

#[test]
fn a_huge_answer_is_refused() {
    let render = |padding: usize| {
        let operator = render::OperatorFacts {
            namespace: "celld-system".into(),
            service_account: "celld-operator".into(),
            local_test: false,
            claim_access_mode: "ReadWriteOncePod".into(),
        };
        let input = render::Input {
            settings: json!({"callBuiltin": true, "paddingBytes": padding}).to_string(),
            fleet: fleet(),
            operator,
            reservation: "s3-x".into(),
            mesh_transition: false,
            objects: Vec::new(),
            extra: "{}".into(),
        };
        configurable(Limits::default()).render(&input).answer
    };
    assert_eq!(render(900_000).unwrap().len(), 5);
    // No one object is over the limit; their sum is.
    assert_eq!(render(1_200_000).unwrap_err().failure, Limit::Output(Bytes::mib(1)).into());
}

#[test]
fn state_is_bounded() {
    let decide = |bytes: usize| {
        let input = capacity::Input {
            settings: json!({"stateBytes": bytes, "target": 4}).to_string(),
            fleet: fleet(),
            now: 0,
            applied: 3,
            samples: Vec::new(),
            signals: Vec::new(),
            state: None,
            last_action: None,
            interrupted: false,
            extra: "{}".into(),
        };
        configurable(Limits::default()).capacity(&input).answer
    };
    assert_eq!(decide(60_000).unwrap().verdict, capacity::Verdict::Target(4));
    assert_eq!(decide(70_000).unwrap_err().failure, Limit::State(Bytes::kib(64)).into());
}

#[test]
fn a_log_flood_is_cut_off_and_the_call_goes_on() {
    let plugin = configurable(Limits::default());
    let quiet = validate(&plugin, json!({"logLines": 3})).log;
    assert_eq!((quiet.lines.len(), quiet.dropped, quiet.lines[2].1.as_str()), (3, 0, "line 2 [2J forged"));

    let flood = validate(&plugin, json!({"logLines": 5000}));
    assert!(flood.answer.is_ok());
    assert_eq!(flood.log.lines.len() + flood.log.dropped, 5000);
    assert!(flood.log.lines.iter().map(|(_, line)| line.len()).sum::<usize>() <= 16 << 10);
}

#[test]
fn an_error_names_the_plugin_the_limit_and_its_key() {
    let error = validate(&configurable(Limits::default()), json!({"allocateMib": 99})).answer.unwrap_err();
    assert_has(&error.to_string(), &["plugin configurable", "memory limit of 16Mi", "limits.memory"]);
}

#[test]
fn one_component_serves_all_four_roles() {
    assert_eq!(CONFIGURABLE.roles(), [Role::Render, Role::Capacity, Role::Healing, Role::Validation]);
    let input = healing::Input {
        settings: json!({"replaceDisk": 2}).to_string(),
        fleet: fleet(),
        now: 0,
        applied: 3,
        members: Vec::new(),
        rollout: healing::Rollout {
            settled: true,
            current_revision: "a".into(),
            update_revision: "a".into(),
            change: None,
        },
        replacement_delay_ms: 600_000,
        extra: "{}".into(),
    };
    assert_eq!(
        configurable(Limits::default()).healing(&input).answer.unwrap().verdict,
        healing::Verdict::ReplaceDisk(2)
    );
}

#[test]
fn equal_input_costs_equal_fuel() {
    let plugin = configurable(Limits::default());
    let [first, second] = [(); 2].map(|()| validate(&plugin, json!({"requireLabel": "team"})));
    assert!(first.fuel > 0);
    assert_eq!((first.fuel, first.answer), (second.fuel, second.answer));
}

#[test]
fn wasi_reveals_nothing_and_keeps_the_last_line_of_stderr() {
    let plugin =
        Plugin::new("wasi", compile(guests::WASI_USER, Limits::default()).unwrap(), Limits::default()).unwrap();
    let findings = validate(&plugin, json!({})).answer.unwrap();
    let seen: Vec<_> = findings[0].params.iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(
        seen,
        ["wall=0", "monotonic=1000000000", "random=[0, 0, 0]", "variables=0", "directories=0", "stdin=false"]
    );

    let abort = validate(&plugin, json!({"abort": "index out of range\n"})).answer.unwrap_err();
    assert_eq!(abort.failure, Failure::Trap("index out of range".into()));
    let other_role = plugin.check_settings(Role::Render, &"{}".to_owned()).answer.unwrap_err();
    assert_eq!(other_role.failure, Failure::MissingRole(Role::Render));
}

#[test]
fn what_is_not_a_plugin_is_told_apart() {
    let limits = Limits::default();
    let noise: Vec<u8> = (0..4096_u32).map(|n| n.wrapping_mul(2_654_435_761).to_be_bytes()[0] ^ 0x5a).collect();
    assert_eq!(refusal(&noise, limits), LoadError::NotWasm);
    assert_eq!(refusal(&[], limits), LoadError::NotWasm);
    assert_eq!(refusal(&wat::parse_str("(module (func (export \"render\")))").unwrap(), limits), LoadError::CoreModule);
    assert!(matches!(refusal(&[&guests::CONFIGURABLE[..8], &noise].concat(), limits), LoadError::Invalid(_)));
    assert!(matches!(refusal(&guests::CONFIGURABLE[..50_000], limits), LoadError::Invalid(_)));
}

#[test]
fn another_world_or_version_is_refused() {
    for name in ["wasi:cli/run@0.2.3", "celld:policy/render@0.9.0", "celld:policy/render@1.0.0"] {
        let component = wat::parse_str(format!("(component (instance $i) (export \"{name}\" (instance $i)))")).unwrap();
        assert_eq!(refusal(&component, Limits::default()), LoadError::WrongWorld(name.into()));
    }
}

#[test]
fn an_import_beyond_the_log_and_wasi_is_refused() {
    let text = r#"(component
        (import "acme:net/fetch" (instance (export "get" (func))))
        (instance $i) (export "celld:policy/render@1.0.0" (instance $i)))"#;
    assert_has(&refusal(&wat::parse_str(text).unwrap(), Limits::default()).to_string(), &["acme:net/fetch", "imports"]);
}

#[test]
fn module_size_is_bounded() {
    let limits = |module| Limits { module: Bytes(module), ..Limits::default() };
    let size = guests::WASI_USER.len();
    assert!(compile(guests::WASI_USER, limits(size)).is_ok());
    assert_eq!(refusal(guests::WASI_USER, limits(size - 1)), Limit::Module(Bytes(size - 1)).into());
}

#[test]
fn compiling_is_bounded_in_memory_and_time() {
    let (compile_memory, compile_timeout) = (Bytes::mib(4), Duration::from_millis(1));
    assert_eq!(
        refusal(guests::CONFIGURABLE, Limits { compile_memory, ..Limits::default() }),
        Limit::CompileMemory(compile_memory).into()
    );
    assert_eq!(
        refusal(guests::CONFIGURABLE, Limits { compile_timeout, ..Limits::default() }),
        Limit::CompileTimeout(compile_timeout).into()
    );
}

#[test]
fn a_limit_must_fit_the_budget() {
    let (fits, exceeds) = (Bytes::mib(160), Bytes::mib(161));
    assert!(Plugin::new("big", CONFIGURABLE.clone(), Limits { memory: fits, ..Limits::default() }).is_ok());
    assert_eq!(
        Plugin::new("big", CONFIGURABLE.clone(), Limits { memory: exceeds, ..Limits::default() }).err(),
        Some(Limit::Budget(exceeds))
    );
    assert_eq!(
        refusal(guests::CONFIGURABLE, Limits { compile_memory: exceeds, ..Limits::default() }),
        Limit::Budget(exceeds).into()
    );
}

/// Two calls that each spin until the clock stops them take twice the timeout only if they ran one after the other.
fn two_spins(plugin: &Plugin) -> Duration {
    let start = Instant::now();
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| validate(plugin, json!({"spin": -1})));
        }
    });
    start.elapsed()
}

#[test]
fn calls_beyond_a_plugins_concurrency_limit_wait() {
    let timeout = Duration::from_millis(400);
    assert!(
        two_spins(&configurable(Limits { fuel: u64::MAX, timeout, concurrency: 1, ..Limits::default() }))
            >= 2 * timeout
    );
}

#[test]
fn calls_wait_for_the_budget_and_builtins_keep_their_share() {
    let sandbox = sandbox(EngineLimits::default());
    let limits =
        Limits { fuel: u64::MAX, timeout: Duration::from_secs(2), memory: Bytes::mib(160), ..Limits::default() };
    let greedy = Plugin::new("greedy", sandbox.compile(guests::CONFIGURABLE, &limits).unwrap(), limits).unwrap();
    let code = celld_sandbox::precompile(guests::WASI_USER, &format!("{}-unknown-linux-gnu", std::env::consts::ARCH));
    // SAFETY: the code has just been made from that component.
    #[allow(unsafe_code)]
    let embedded = unsafe { celld_sandbox::Embedded::new(guests::WASI_USER, code.unwrap().leak()) };
    let builtin = Plugin::new("builtin", sandbox.load(embedded).unwrap(), Limits::default()).unwrap();
    thread::scope(|scope| {
        let spins = scope.spawn(|| two_spins(&greedy));
        let mut answers = 0;
        while !spins.is_finished() {
            answers += usize::from(validate(&builtin, json!({})).answer.is_ok());
            thread::sleep(Duration::from_millis(50));
        }
        assert!(spins.join().unwrap() >= 2 * limits.timeout);
        // If the built-in shared the pool of the two looping calls, it could answer only before, between and after
        // them.
        assert!(answers > 5, "{answers}");
    });
}

#[test]
fn the_engines_of_a_process_share_what_the_container_leaves_for_plugins() {
    // This limit leaves custom plugins 96 MiB, although each engine's own budget has room for 160.
    let memory = ProcessMemory::within(Bytes::mib(256));
    let limits =
        Limits { fuel: u64::MAX, timeout: Duration::from_secs(2), memory: Bytes::mib(120), ..Limits::default() };
    let plugins = [InstanceSlots::IfTheyFit, InstanceSlots::Never].map(|slots| {
        let compiler = Compiler { program: PROGRAM.into(), arguments: vec!["compile-plugin".into()] };
        let sandbox = Sandbox::within(memory.clone(), slots, EngineLimits::default(), compiler).unwrap();
        Plugin::new("greedy", sandbox.compile(guests::CONFIGURABLE, &limits).unwrap(), limits).unwrap()
    });
    let failure =
        |mib: usize| validate(&plugins[0], json!({"allocateMib": mib})).answer.err().map(|error| error.failure);
    assert!(failure(60).is_none() && matches!(failure(100), Some(Failure::Limit(Limit::Memory(_)))));

    let start = Instant::now();
    thread::scope(|scope| {
        for plugin in &plugins {
            scope.spawn(|| validate(plugin, json!({"spin": -1})));
        }
    });
    assert!(start.elapsed() >= 2 * limits.timeout);
}
