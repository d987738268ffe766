//! The packages and the imports between layers that `design.md` allows.

use std::collections::BTreeSet;

use globset::GlobSet;

use super::{Drift, Kind, Survey};
use crate::finding::Place;
use crate::graph::{self, Import};
use crate::manifests::{self, Dependency};
use crate::source::paths;
use crate::spec::{Amendment, Row, Table};
use crate::{Error, Result, unknown};

const MAY_IMPORT: &str = "may import";

struct Layer<'a> {
    table: &'a Table,
    row: &'a Row,
    files: GlobSet,
    allowed: Vec<String>,
}

impl Survey<'_> {
    pub(super) fn dependencies(&mut self) -> Result<()> {
        let rows = self.spec.rows("design", "package");
        let Some((table, _)) = rows.last() else {
            self.not_checked(&[Kind::Dependency], "design.md lists no packages");
            return Ok(());
        };
        // PyPI and crates.io take these as the same.
        let usual = |name: &str| without_version(name).to_lowercase().replace('_', "-");
        let names: Vec<_> = rows.iter().flat_map(|(_, row)| row.cells[0].values()).map(|name| usual(&name)).collect();
        let allowed = paths::globs(&names).map_err(|problem| Error::Invalid(table.place.clone(), problem))?;
        for Dependency { name, place } in manifests::dependencies(self.tree) {
            if self.settings.covers(&place.file) {
                let drift = (!allowed.is_match(usual(&name))).then(|| Drift {
                    place,
                    spec: Some(table.place.clone()),
                    message: format!("the spec does not allow the package `{name}`"),
                    amendment: Some(Amendment::add_row(table, &[("package", &format!("`{name}`"))])),
                    subject: name,
                });
                self.compared(Kind::Dependency, drift);
            }
        }
        let unread = self.files().map(paths::name).filter(|name| manifests::UNREAD.contains(name));
        for name in unread.collect::<BTreeSet<_>>() {
            self.not_checked(&[Kind::Dependency], format!("the packages in {name}"));
        }
        for path in self.files().filter(|path| manifests::is_broken(self.tree, path)).collect::<Vec<_>>() {
            self.not_checked(&[Kind::Dependency], format!("the packages in {path}, which cannot be parsed"));
        }
        Ok(())
    }

    pub(super) fn layers(&mut self) -> Result<()> {
        let (layers, graph) = (Layer::all_of(self.spec.rows("design", "layer"))?, self.graph);
        if layers.is_empty() {
            self.not_checked(&[Kind::Layer], "design.md lists no layers");
        }
        let layer_of = |path: &str| layers.iter().find(|layer| layer.has(path));
        for layer in layers.iter().filter(|layer| !self.code().any(|path| layer.has(path))).collect::<Vec<_>>() {
            self.not_checked(&[Kind::Layer], format!("`{}`, which has no file in a known language", layer.row.name()));
        }
        for (path, own) in self.code().filter_map(|path| Some((path, layer_of(path)?))) {
            let mut seen = BTreeSet::new();
            for Import { target, line, .. } in graph.imports_of(path).iter().filter(|it| it.kind != graph::Kind::Part) {
                if let Some(other) =
                    layer_of(target).filter(|other| other.row.name() != own.row.name() && seen.insert(target))
                {
                    self.compared(Kind::Layer, own.drift(other, Place::new(path, *line), target));
                }
            }
        }
        Ok(())
    }
}

/// An npm scope begins with `@` too.
fn without_version(name: &str) -> &str {
    let end = name.match_indices(['@', ' ', '=', '>', '~', '^', '[']).find(|(index, _)| *index > 0);
    end.map_or(name, |(index, _)| &name[..index])
}

impl<'a> Layer<'a> {
    fn all_of(rows: Vec<(&'a Table, &'a Row)>) -> Result<Vec<Self>> {
        let names: Vec<_> = rows.iter().map(|(_, row)| row.name()).chain(["*"]).collect();
        let layer = |(table, row): &(&'a Table, &'a Row)| {
            let invalid = |problem| Error::Invalid(row.place.clone(), problem);
            let files = paths::globs(&table.cell(row, "files").values()).map_err(invalid)?;
            let allowed = table.cell(row, MAY_IMPORT).words();
            match allowed.iter().find_map(|name| unknown("layer", name, &names)) {
                Some(problem) => Err(invalid(problem)),
                None => Ok(Self { table, row, files, allowed }),
            }
        };
        rows.iter().map(layer).collect()
    }

    /// A Go package is where its files are.
    fn has(&self, path: &str) -> bool {
        if path.ends_with('/') { self.files.is_match(paths::join(path, "any.go")) } else { self.files.is_match(path) }
    }

    fn drift(&self, other: &Self, place: Place, target: &str) -> Option<Drift> {
        let (name, other) = (self.row.name(), other.row.name());
        let with_it = [self.allowed.clone(), vec![other.to_owned()]].concat().join(", ");
        self.allowed.iter().all(|allowed| allowed != other && allowed != "*").then(|| Drift {
            place,
            spec: Some(self.row.place.clone()),
            subject: format!("{name} {target}"),
            message: format!("the layer `{name}` may not import `{other}`, and this imports {target}"),
            amendment: Amendment::set_cell(self.table, self.row, MAY_IMPORT, with_it),
        })
    }
}
