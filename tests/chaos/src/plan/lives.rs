//! Draws what becomes of one object, step by step.

use fastrand::Rng;

use crate::manifest::Shape;
use crate::model::Kind;

/// The shape of each version in turn; None for a delete.
pub type Life = Vec<Option<Shape>>;

pub fn draw(rng: &mut Rng, kind: Kind, is_source: bool) -> Life {
    match kind {
        Kind::Pod => of_readiness(&[true]),
        // Not the default, which a release that only removed the field would get back too.
        Kind::Job => match rng.usize(..4) {
            0 => of_workload(&[(0, 2), (0, 3)]),
            1 => of_workload(&[(0, 2)]),
            _ => of_readiness(&[true]),
        },
        _ if kind.rolls() => draw_rollouts(rng, kind),
        _ => draw_changes(rng, kind, is_source),
    }
}

pub fn of_readiness(are_ready: &[bool]) -> Life {
    are_ready.iter().enumerate().map(|(version, is_ready)| Some(Shape::new(version, *is_ready))).collect()
}

/// From the template and the size of each version.
pub fn of_workload(versions: &[(usize, u32)]) -> Life {
    versions.iter().map(|&(template, size)| Some(Shape { is_ready: true, template, size: Some(size) })).collect()
}

/// Upgrades, rollbacks and scalings. A rollback may name a version that has only ever been parked.
fn draw_rollouts(rng: &mut Rng, kind: Kind) -> Life {
    let mut versions = vec![(0, rng.u32(1..=2))];
    let count = rng.usize(1..=5);
    for version in 1..count {
        let (template, size) = versions[version - 1];
        let others: Vec<usize> = versions.iter().map(|(each, _)| *each).filter(|each| *each != template).collect();
        versions.push(match (rng.usize(..10), rng.choice(others)) {
            // It never ends at zero, where it would hold up its dependents.
            _ if size == 0 => (template, rng.u32(1..=2)),
            (0, _) if kind.scales() && version + 1 < count => (template, 0),
            (..3, _) if kind.scales() => (template, size % 3 + 1),
            (3..7, Some(earlier)) => (earlier, size),
            _ => (version, size),
        });
    }
    of_workload(&versions)
}

/// It turns ready and unready, and is deleted and made again.
fn draw_changes(rng: &mut Rng, kind: Kind, is_source: bool) -> Life {
    let count = match rng.f64() {
        _ if is_source => rng.usize(1..=5),
        ..0.25 => rng.usize(2..=3),
        _ => 1,
    };
    let mut life = Life::new();
    for left in (0..count).rev() {
        let stays_well = rng.f64() < if left == 0 { 0.75 } else { 0.45 } || left == 0 && !is_source;
        let can_delete = matches!(life.last(), Some(Some(_)));
        let is_ready = match kind {
            _ if stays_well => Some(true),
            Kind::Widget | Kind::Gizmo if !can_delete || rng.f64() < 0.7 => Some(false),
            _ if can_delete => None,
            _ => Some(true),
        };
        life.push(is_ready.map(|is_ready| Shape::new(0, is_ready)));
    }
    life
}
