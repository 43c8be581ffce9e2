//! A compiled component, linked to the host and ready to be instantiated.

use std::{fmt, sync::Arc};

use wasmtime::{
    StoreContextMut,
    component::{Component, Linker, types::ComponentItem},
};

use crate::{
    Bytes, ComponentInfo, Level, LoadError, Sandbox,
    bindings::{
        capacity_world::CapacityPolicyPre, healing_world::HealingPolicyPre, render_world::RenderPolicyPre,
        validation_world::ValidationPolicyPre,
    },
    process_memory::Reservation,
    slots::MAX_MEMORIES,
    store::Host,
    wasi,
};

/// A kind of decision that a plugin can make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// Decides which objects should exist for a fleet.
    Render,
    /// Decides how many members a fleet should have.
    Capacity,
    /// Decides what to do about members that are down.
    Healing,
    /// Reports what is wrong with a resource.
    Validation,
}

impl Role {
    /// Every role.
    pub const ALL: [Self; 4] = [Self::Render, Self::Capacity, Self::Healing, Self::Validation];
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Render => "render",
            Self::Capacity => "capacity",
            Self::Healing => "healing",
            Self::Validation => "validation",
        })
    }
}

/// Compiled code. Clones share it, so one module can serve several plugins.
#[derive(Clone)]
pub struct Module {
    pub(crate) sandbox: Sandbox,
    pub(crate) builtin: bool,
    /// The number of slots that an instance needs, which is one for each of its memories.
    pub(crate) slots: usize,
    pub(crate) render: Option<RenderPolicyPre<Host>>,
    pub(crate) capacity: Option<CapacityPolicyPre<Host>>,
    pub(crate) healing: Option<HealingPolicyPre<Host>>,
    pub(crate) validation: Option<ValidationPolicyPre<Host>>,
    code_memory: Option<Arc<Reservation>>,
}

impl Module {
    /// `code_memory` is `None` for a built-in, whose code counts as part of the operator.
    pub(crate) fn link(
        sandbox: Sandbox,
        component: &Component,
        info: &ComponentInfo,
        code_memory: Option<Reservation>,
    ) -> Result<Self, LoadError> {
        let import_error = |error: wasmtime::Error| LoadError::Import(celld_text::clean(&format!("{error:#}"), 300));
        let instance = linker(component).and_then(|linker| linker.instantiate_pre(component)).map_err(import_error)?;
        let module = Self {
            sandbox,
            builtin: code_memory.is_none(),
            slots: component
                .resources_required()
                .map_or(MAX_MEMORIES, |needs| needs.num_memories.clamp(1, MAX_MEMORIES)) as usize,
            render: RenderPolicyPre::new(instance.clone()).ok(),
            capacity: CapacityPolicyPre::new(instance.clone()).ok(),
            healing: HealingPolicyPre::new(instance.clone()).ok(),
            validation: ValidationPolicyPre::new(instance).ok(),
            code_memory: code_memory.map(Arc::new),
        };
        if module.roles().is_empty() { Err(info.wrong_world()) } else { Ok(module) }
    }

    /// Returns the size of the compiled code. It is zero for a built-in, whose code counts as part of the operator.
    pub fn code_size(&self) -> Bytes {
        Bytes(self.code_memory.as_ref().map_or(0, |reservation| reservation.amount))
    }

    /// Returns the roles that the component exports.
    pub fn roles(&self) -> Vec<Role> {
        let roles = [
            self.render.is_some().then_some(Role::Render),
            self.capacity.is_some().then_some(Role::Capacity),
            self.healing.is_some().then_some(Role::Healing),
            self.validation.is_some().then_some(Role::Validation),
        ];
        roles.into_iter().flatten().collect()
    }
}

fn linker(component: &Component) -> wasmtime::Result<Linker<Host>> {
    let engine = component.engine();
    let mut linker = Linker::new(engine);
    linker.instance("celld:policy/log@1.0.0")?.func_wrap(
        "write",
        |mut store: StoreContextMut<'_, Host>, (level, message): (Level, String)| {
            store.data_mut().log.write(level, &message);
            Ok(())
        },
    )?;
    for (name, import) in component.component_type().imports(engine) {
        if let ComponentItem::ComponentInstance(interface) = import.ty
            && name.starts_with("wasi:")
        {
            wasi::define(&mut linker, name, &interface)?;
        }
    }
    Ok(linker)
}
