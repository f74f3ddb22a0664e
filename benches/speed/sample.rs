//! Made-up source code in three languages. The same calls give the same text.

const NOUNS: [&str; 16] = [
    "order", "invoice", "ledger", "parcel", "account", "ticket", "vendor", "refund", "basket",
    "coupon", "receipt", "tariff", "depot", "quota", "permit", "voucher",
];

/// In a template, each of `@a` to `@c` is a noun and `@n` is a number.
#[derive(Clone, Copy)]
pub struct Language {
    pub extension: &'static str,
    pub comment: &'static str,
    /// Its lines from [`EDITABLE`] on are three statements at one depth.
    pub function: &'static str,
    pub statement: &'static str,
}

pub const EDITABLE: usize = 4;

pub const TYPESCRIPT: Language = Language {
    extension: "ts",
    comment: "//",
    function: r#"/** Totals every @a of a @b, leaving out each @c that has lapsed. */
export async function total_@a_@n(@b_list: Array<Entry>, limit: number = @n): Promise<Totals> {
  const totals: Totals = { count: 0, sum: 0, names: new Set<string>() };
  for (const entry of @b_list.slice(0, limit)) {
    const @c_data = await lookUp(`/api/@c/${entry.key}?page=${limit % @n}`, { cache: false });
    if (@c_data === undefined || /^lapsed-\d+$/.test(@c_data.state)) continue;
    totals.sum += @c_data.@a?.amount ?? Math.round(entry.weight * @n);
    totals.names.add(entry.name.toLowerCase() + "/@b");
  }
  return totals;
}

"#,
    statement: r#"    const @a_left = @b_list.map((it) => it.@c ?? "@a").indexOf(entry.key) - @n;"#,
};

const RUST: Language = Language {
    extension: "rs",
    comment: "//",
    function: r#"/// Totals every @a of a @b, leaving out each @c that has lapsed.
pub fn total_@a_@n<S: Store>(store: &S, @b_list: &[Entry]) -> Result<Totals, StoreError> {
    let mut totals = Totals::with_limit(@n);
    for entry in @b_list.iter().filter(|entry| !entry.lapsed) {
        let @c_data = store.look_up(&format!("@c/{}", entry.key), Page(@n))?;
        totals.sum += @c_data.@a.map_or(@n_u64, |found| found.amount);
        totals.names.insert(entry.name.to_lowercase() + "/@b");
    }
    Ok(totals)
}

"#,
    statement: r#"        let @a_left = @b_list.iter().position(|it| it.@c == "@a").unwrap_or(@n);"#,
};

const PYTHON: Language = Language {
    extension: "py",
    comment: "#",
    function: r#"def total_@a_@n(store: Store, @b_list: Sequence[Entry], limit: int = @n) -> Totals:
    """Total every @a of a @b, leaving out each @c that has lapsed."""
    totals = Totals(count=0, sum=0, names=set())
    for entry in (it for it in @b_list[:limit] if not it.lapsed):
        @c_data = store.look_up(f"@c/{entry.key}", page=limit % @n)
        totals.sum += @c_data.get("@a", round(entry.weight * @n))
        totals.names.add(entry.name.lower() + "/@b")
    return totals


"#,
    statement: r#"        @a_left = [it.@c or "@a" for it in @b_list].index(entry.key) - @n"#,
};

pub const LANGUAGES: [Language; 3] = [TYPESCRIPT, RUST, PYTHON];

#[derive(Default)]
pub struct Writer(u64);

impl Writer {
    /// Knuth's linear congruential generator.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    pub fn fill(&mut self, template: &str) -> String {
        let text = template.replace("@n", &self.below(100_000).to_string());
        let noun = |text: String, slot: &&str| text.replace(slot, NOUNS[self.below(NOUNS.len())]);
        ["@a", "@b", "@c"].iter().fold(text, noun)
    }

    /// Enough functions to make up this many lines.
    pub fn functions(&mut self, language: Language, lines: usize) -> Vec<String> {
        let count = lines.div_ceil(language.function.lines().count());
        (0..count).map(|_| self.fill(language.function)).collect()
    }
}
