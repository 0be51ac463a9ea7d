use proptest::prelude::*;

use super::*;

fn range_of(block: Block) -> String {
    block.annotations(&Namespace::default()).remove(0).1
}

/// Gives a new namespace its block, as the controller does, and counts the writes of the bitmap.
fn allocate(allocator: &mut Allocator, name: &str, writes: &mut usize) -> Assignment {
    allocator.observe(name, None);
    if let Some(bitmap) = allocator.reservation() {
        allocator.reserved(bitmap);
        *writes += 1;
    }
    let assignment = allocator.assign(name);
    if let Assignment::Block(block) = assignment {
        allocator.observe(name, Some(&range_of(block)));
    }
    assignment
}

#[test]
fn blocks_and_levels_are_upstreams() {
    let facts = [0, 1, 2, 3, 99_999].map(|block| format!("{} {}", range_of(Block(block)), Block(block).level()));
    let expected = [
        "1000000000/10000 s0:c1,c0",
        "1000010000/10000 s0:c3,c2",
        "1000020000/10000 s0:c5,c0",
        "1000030000/10000 s0:c6,c0",
        "1999990000/10000 s0:c1000,c495",
    ];
    assert_eq!(facts, expected);
    let preset = Namespace { annotations: [(MCS.into(), "s0:c9,c8".into())].into(), ..Default::default() };
    assert_eq!(Block(0).annotations(&preset).len(), 2);
}

#[test]
fn a_preset_range_takes_every_block_that_it_touches() {
    let cases = [
        ("1000010000/10000", 1..2),
        ("1000015000-1000020000", 1..3),
        // SCC admission reads up to the comma.
        ("1000010000/10000,5/5", 1..2),
        ("1000015000-1000020000,", 1..3),
        ("0/18446744073709551615", 0..BLOCKS),
        ("1000/10000", 0..0),
        ("1000015000/0", 0..0),
        ("3000000000/10", BLOCKS..BLOCKS),
        ("many", 0..0),
    ];
    for (range, blocks) in cases {
        assert_eq!(blocks_of(range), blocks, "{range}");
    }
}

#[test]
fn the_bitmap_is_a_big_endian_integer() {
    let mut bitmap = Bitmap::default();
    bitmap.extend([0, 9]);
    assert_eq!((bitmap.to_data(), Bitmap::from_data(&[2, 1])), (vec![2, 1], bitmap));
}

#[test]
fn a_thousand_namespaces_cost_few_writes_of_the_bitmap() {
    let (mut allocator, mut writes) = (Allocator::new(Bitmap::default()), 0);
    for index in 0..1000 {
        assert_eq!(allocate(&mut allocator, &index.to_string(), &mut writes), Assignment::Block(Block(index)));
    }
    assert_eq!(writes, 16);
}

/// Bug 1808588.
#[test]
fn a_block_returns_when_its_namespace_goes() {
    let mut allocator = Allocator::new(Bitmap::default());
    allocator.observe("nearly-all", Some("1000010000-1999999999"));
    assert_eq!(allocate(&mut allocator, "a", &mut 0), Assignment::Block(Block(0)));
    assert_eq!(allocate(&mut allocator, "b", &mut 0), Assignment::Exhausted);
    allocator.forget("a");
    assert_eq!(allocate(&mut allocator, "b", &mut 0), Assignment::Block(Block(0)));
}

#[test]
fn a_successor_leaves_reserved_blocks_alone_until_nobody_waits() {
    let mut allocator = Allocator::new(Bitmap::from_data(&[0b111]));
    assert_eq!(allocate(&mut allocator, "waited", &mut 0), Assignment::Block(Block(3)));
    allocator.reservation();
    assert_eq!(allocate(&mut allocator, "next", &mut 0), Assignment::Block(Block(0)));
}

#[test]
fn a_pool_that_a_successor_finds_exhausted_recovers_in_time() {
    let mut allocator = Allocator::new(Bitmap::from_data(&[u8::MAX; BLOCKS as usize / 8]));
    assert_eq!(allocate(&mut allocator, "waits", &mut 0), Assignment::Exhausted);
    allocator.outlive_predecessor();
    assert_eq!(allocate(&mut allocator, "waits", &mut 0), Assignment::Block(Block(0)));
}

/// A cluster in which writes land late, or never, also after their leader has died.
#[derive(Default)]
struct World {
    /// Each namespace's version and block.
    namespaces: BTreeMap<String, (u32, Option<Block>)>,
    clock: u32,
    stored: Bitmap,
    in_flight: Vec<(String, u32, Block)>,
    leader: Option<Allocator>,
    unseen: BTreeSet<String>,
}

impl World {
    fn step(&mut self, action: u8, pick: usize) {
        let name = (pick % 6).to_string();
        self.clock += 1;
        match action {
            0 | 1 => drop(self.namespaces.entry(name.clone()).or_insert((self.clock, None))),
            2 => drop(self.namespaces.remove(&name)),
            3 => self.leader = None,
            4 | 5 if !self.in_flight.is_empty() => {
                let (name, version, block) = self.in_flight.remove(pick % self.in_flight.len());
                if let Some(live) = self.namespaces.get_mut(&name).filter(|live| live.0 == version) {
                    *live = (self.clock, Some(block));
                    self.unseen.insert(name);
                }
            }
            _ => self.lead(&name),
        }
        self.unseen.insert(name);
    }

    fn lead(&mut self, name: &str) {
        let leader = self.leader.get_or_insert_with(|| {
            self.unseen.extend(self.namespaces.keys().cloned());
            Allocator::new(self.stored.clone())
        });
        for name in std::mem::take(&mut self.unseen) {
            match self.namespaces.get(&name) {
                Some((_, block)) => leader.observe(&name, block.map(range_of).as_deref()),
                None => leader.forget(&name),
            }
        }
        if let Some(bitmap) = leader.reservation() {
            self.stored = bitmap.clone();
            leader.reserved(bitmap);
        }
        if let Some((version, None)) = self.namespaces.get(name)
            && let Assignment::Block(block) = leader.assign(name)
        {
            self.in_flight.push((name.into(), *version, block));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn ranges_never_overlap(steps in prop::collection::vec((0..10u8, 0..60usize), 40..80)) {
        let mut world = World::default();
        for (action, pick) in steps {
            world.step(action, pick);
            let blocks: Vec<Block> = world.namespaces.values().filter_map(|(_, block)| *block).collect();
            prop_assert_eq!(blocks.iter().collect::<BTreeSet<_>>().len(), blocks.len());
            prop_assert!(blocks.iter().all(|block| world.stored.contains(block.0)));
        }
    }
}
