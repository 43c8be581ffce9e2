//! Calls a module under a plugin's name and limits. Each call gets a new instance.

use std::time::Duration;

use wasmtime::Store;

use crate::{
    Bytes, CallError, Failure, GuestLog, Limit, Limits, Module, Role, capacity,
    engine::Pools,
    healing,
    pool::Pool,
    render,
    store::{self, Host},
    validation,
};

/// How long a call waits for each of a concurrency permit, memory and instance slots.
const WAIT_TIMEOUT: Duration = Duration::from_secs(30);

/// A plugin that can be called. Calls block, so make them off the async threads.
pub struct Plugin {
    name: String,
    module: Module,
    limits: Limits,
    concurrency: Pool,
}

/// The result of one call.
#[derive(Clone, Debug)]
pub struct Call<T> {
    /// The plugin's answer, which the guard has not checked yet, or the reason why there is no answer.
    pub answer: Result<T, CallError>,
    /// What the guest logged.
    pub log: GuestLog,
    /// The fuel that the call used.
    pub fuel: u64,
    /// The memory that the instance had when the call ended.
    pub memory: Bytes,
}

type Answer<T> = wasmtime::Result<Result<T, String>>;

impl Plugin {
    /// Creates a plugin. Fails if its memory limit could never fit the memory budget.
    pub fn new(name: &str, module: Module, limits: Limits) -> Result<Self, Limit> {
        let plugin = Self { name: name.to_owned(), module, limits, concurrency: Pool::new(limits.concurrency) };
        if limits.memory.0 > plugin.pools().memory.capacity() { Err(Limit::Budget(limits.memory)) } else { Ok(plugin) }
    }

    /// Returns the roles that the plugin can be called in.
    pub fn roles(&self) -> Vec<Role> {
        self.module.roles()
    }

    /// Returns the limits of each call.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Asks the plugin whether it accepts these settings in this role.
    pub fn check_settings(&self, role: Role, settings: &String) -> Call<()> {
        let module = &self.module;
        match role {
            Role::Render => self.call(role, module.render.as_ref(), |guest, store| {
                guest.instantiate(&mut *store)?.celld_policy_render().call_check_settings(store, settings)
            }),
            Role::Capacity => self.call(role, module.capacity.as_ref(), |guest, store| {
                guest.instantiate(&mut *store)?.celld_policy_capacity().call_check_settings(store, settings)
            }),
            Role::Healing => self.call(role, module.healing.as_ref(), |guest, store| {
                guest.instantiate(&mut *store)?.celld_policy_healing().call_check_settings(store, settings)
            }),
            Role::Validation => self.call(role, module.validation.as_ref(), |guest, store| {
                guest.instantiate(&mut *store)?.celld_policy_validation().call_check_settings(store, settings)
            }),
        }
    }

    /// Runs one render stage.
    pub fn render(&self, input: &render::Input) -> Call<Vec<String>> {
        self.call(Role::Render, self.module.render.as_ref(), |guest, store| {
            guest.instantiate(&mut *store)?.celld_policy_render().call_render(store, input)
        })
    }

    /// Asks the plugin for a capacity decision.
    pub fn capacity(&self, input: &capacity::Input) -> Call<capacity::Decision> {
        self.call(Role::Capacity, self.module.capacity.as_ref(), |guest, store| {
            let answer = guest.instantiate(&mut *store)?.celld_policy_capacity().call_decide(store, input)?;
            let state = answer.as_ref().ok().and_then(|decision| decision.state.as_ref());
            if state.is_some_and(|state| state.format.len() + state.data.len() > self.limits.state.0) {
                return Err(Limit::State(self.limits.state).into());
            }
            Ok(answer)
        })
    }

    /// Asks the plugin for a healing verdict.
    pub fn healing(&self, input: &healing::Input) -> Call<healing::Decision> {
        self.call(Role::Healing, self.module.healing.as_ref(), |guest, store| {
            guest.instantiate(&mut *store)?.celld_policy_healing().call_decide(store, input)
        })
    }

    /// Asks the plugin for its findings about an object.
    pub fn validate(&self, input: &validation::Input) -> Call<Vec<validation::Finding>> {
        self.call(Role::Validation, self.module.validation.as_ref(), |guest, store| {
            guest.instantiate(&mut *store)?.celld_policy_validation().call_validate(store, input)
        })
    }

    fn call<G, T>(
        &self,
        role: Role,
        guest: Option<&G>,
        body: impl FnOnce(&G, &mut Store<Host>) -> Answer<T>,
    ) -> Call<T> {
        let mut log = GuestLog::default();
        let mut fuel = 0;
        let mut memory = Bytes(0);
        let run = || {
            let shared = &*self.module.sandbox.0;
            let limits = &self.limits;
            let guest = guest.ok_or(Failure::MissingRole(role))?;
            let _permit = self.concurrency.take(1, WAIT_TIMEOUT).ok_or(Failure::Busy)?;
            // The whole memory limit is reserved first, so that no call fails because of what another call uses.
            let _memory = self.pools().memory.take(limits.memory.0, WAIT_TIMEOUT).ok_or(Failure::Busy)?;
            let process_pool = shared.process_memory.pool(self.module.builtin);
            let granted = process_pool.take(limits.memory.0, WAIT_TIMEOUT).ok_or(Failure::Busy)?;
            let limits = &Limits { memory: Bytes(granted.amount), ..*limits };
            let _slots = self.pools().slots.take(self.module.slots, WAIT_TIMEOUT).ok_or(Failure::Busy)?;
            let mut store = store::new(shared, limits).map_err(|error| Failure::Trap(error.to_string()))?;
            let answer = match body(guest, &mut store) {
                Ok(answer) => {
                    answer.map_err(|reason| Failure::Declined(celld_text::clean(&reason, celld_text::MESSAGE_BYTES)))
                }
                Err(error) => Err(store::to_failure(&error, store.data(), shared, limits)),
            };
            fuel = limits.fuel - store.get_fuel().unwrap_or_default();
            memory = Bytes(store.data().memory_used);
            log = store.into_data().log.finish();
            answer
        };
        let answer = run().map_err(|failure| CallError { plugin: self.name.clone(), failure });
        Call { answer, log, fuel, memory }
    }

    fn pools(&self) -> &Pools {
        let shared = &self.module.sandbox.0;
        if self.module.builtin { &shared.builtin } else { &shared.custom }
    }
}
