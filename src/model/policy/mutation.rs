//! The policy's `mutation` key: whether the gate runs, and its budget.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};

use super::values::Timeout;

/// The settings of the mutation gate.
#[derive(Clone, Debug, Default)]
pub(crate) struct MutationSettings {
    pub is_disabled: bool,
    /// The time for trying mutants, if it is not the default.
    pub budget: Option<Duration>,
}

impl<'de> Deserialize<'de> for MutationSettings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct SettingsVisitor;
        impl<'de> Visitor<'de> for SettingsVisitor {
            type Value = MutationSettings;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`false`, or a map such as `{budget: 2m}`")
            }

            fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
                Ok(MutationSettings::default())
            }

            fn visit_bool<E: Error>(self, is_enabled: bool) -> Result<Self::Value, E> {
                Ok(MutationSettings { is_disabled: !is_enabled, budget: None })
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut settings = MutationSettings::default();
                while let Some(key) = map.next_key::<String>()? {
                    if key != "budget" {
                        return Err(A::Error::unknown_field(&key, &["budget"]));
                    }
                    settings.budget = Some(map.next_value::<Timeout>()?.0);
                }
                Ok(settings)
            }
        }
        deserializer.deserialize_any(SettingsVisitor)
    }
}

impl JsonSchema for MutationSettings {
    fn schema_name() -> Cow<'static, str> {
        "Mutation".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["boolean", "object", "null"],
            "properties": {"budget": generator.subschema_for::<Timeout>()},
            "additionalProperties": false,
        })
    }
}
