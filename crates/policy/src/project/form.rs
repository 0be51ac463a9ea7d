//! The forms in which a client can ask to be shown projects.

use serde_json::{Value, json};

use super::{API_VERSION, DISPLAY_NAME, Project, Refusal};

const META: &str = "meta.k8s.io/v1";

/// A form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The object itself.
    Whole,
    /// Its metadata, which is what Kubernetes' controllers ask for.
    Metadata,
    /// A row for `oc get`.
    Table(RowObject),
}

/// What a table's row holds beside its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowObject {
    /// Nothing.
    None,
    /// The metadata.
    Metadata,
    /// The object.
    Whole,
}

impl Form {
    /// The first form that the `Accept` header names and JSON can give. `include_object` is that query parameter.
    pub fn negotiate(accept: &str, include_object: &str) -> Result<Self, Refusal> {
        let row = match include_object {
            "None" => RowObject::None,
            "" | "Metadata" => RowObject::Metadata,
            "Object" => RowObject::Whole,
            other => return Err(Refusal::bad_request(format!("includeObject cannot be {other:?}"))),
        };
        let form = |offer: &str| {
            let parts = || offer.split(';').map(str::trim);
            let parameter = |prefix: &str| parts().find_map(|part| part.strip_prefix(prefix));
            parts().next().filter(|media| matches!(*media, "" | "*/*" | "application/*" | "application/json"))?;
            match (parameter("as="), parameter("v=")) {
                (None, _) => Some(Self::Whole),
                (Some("Table"), Some("v1")) => Some(Self::Table(row)),
                (Some("PartialObjectMetadata" | "PartialObjectMetadataList"), Some("v1")) => Some(Self::Metadata),
                _ => None,
            }
        };
        let unacceptable = || Refusal::new(406, "NotAcceptable", "projects are served as application/json only");
        accept.split(',').find_map(form).ok_or_else(unacceptable)
    }

    /// One project.
    pub fn one(self, project: &Project) -> Value {
        match self {
            Self::Whole => project.to_json(),
            Self::Metadata => {
                json!({ "apiVersion": META, "kind": "PartialObjectMetadata", "metadata": project.metadata })
            }
            Self::Table(_) => self.list([project], project.version()),
        }
    }

    /// A list, as of the resource version given.
    pub fn list<'a>(self, projects: impl IntoIterator<Item = &'a Project>, version: &str) -> Value {
        let (projects, metadata) = (projects.into_iter(), json!({ "resourceVersion": version }));
        let (api_version, kind) = match self {
            Self::Whole => (API_VERSION, "ProjectList"),
            Self::Metadata => (META, "PartialObjectMetadataList"),
            Self::Table(object) => {
                let rows: Value = projects.map(|project| row(project, object)).collect();
                return json!({
                    "apiVersion": META, "kind": "Table", "metadata": metadata,
                    "columnDefinitions": columns(), "rows": rows,
                });
            }
        };
        let items: Value = projects.map(|project| self.one(project)).collect();
        json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata, "items": items })
    }

    /// The same as text, which takes a tenth of the memory.
    pub fn list_as_text(self, projects: impl IntoIterator<Item = Project>, version: &str) -> String {
        let field = if matches!(self, Self::Table(_)) { "rows" } else { "items" };
        let mut rest = self.list([], version);
        rest.as_object_mut().map(|fields| fields.remove(field));
        let mut text = rest.to_string();
        text.pop();
        text += &format!(",\"{field}\":[");
        for (index, project) in projects.into_iter().enumerate() {
            let item = if let Self::Table(object) = self { row(&project, object) } else { self.one(&project) };
            text.extend([if index == 0 { "" } else { "," }, &item.to_string()]);
        }
        text + "]}"
    }
}

fn columns() -> [Value; 3] {
    [
        ("Name", "name", "The name of the project and of its namespace."),
        ("Display Name", "", "A name for people to read."),
        ("Status", "", "Active, or Terminating."),
    ]
    .map(|(name, format, about)| {
        json!({ "name": name, "type": "string", "format": format, "description": about, "priority": 0 })
    })
}

fn row(project: &Project, object: RowObject) -> Value {
    let phase = project.status.as_ref().and_then(|status| status.phase.as_deref());
    let cells = [Some(project.name()), project.annotation(DISPLAY_NAME), phase].map(Option::unwrap_or_default);
    let object = match object {
        RowObject::None => Value::Null,
        RowObject::Metadata => Form::Metadata.one(project),
        RowObject::Whole => project.to_json(),
    };
    json!({ "cells": cells, "object": object })
}
