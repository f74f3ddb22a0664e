//! What a path is, by its name alone.

use crate::protocol::Class;

/// In the order that make looks for them.
pub const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// Whole file names, in lower case.
const HARNESS_NAMES: &str = "conftest.py sitecustomize.py usercustomize.py pytest.ini .pytest.ini \
    pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc mypy.ini .mypy.ini ruff.toml \
    .ruff.toml .flake8 pylintrc .pylintrc pyrightconfig.json unittest.cfg nose2.cfg .noserc \
    hatch.toml uv.toml poetry.toml pdm.toml pip.conf .python-version .pre-commit-config.yaml \
    .npmrc .nvmrc .node-version .tool-versions mise.toml .mise.toml mocha.opts .taprc .swcrc \
    .eslintignore .prettierignore biome.json biome.jsonc deno.json deno.jsonc bunfig.toml \
    jsconfig.json pnpm-workspace.yaml .pnpmfile.cjs .pnp.cjs turbo.json nx.json lerna.json \
    node.config.json nextest.toml rust-toolchain rust-toolchain.toml clippy.toml .clippy.toml \
    rustfmt.toml .rustfmt.toml deny.toml insta.yaml go.work makefile gnumakefile makefile.am \
    justfile .justfile rakefile taskfile.yml taskfile.yaml cmakelists.txt meson.build \
    configure.ac build.bazel .bazelrc .gitattributes .gitignore .gitmodules .editorconfig \
    .gitlab-ci.yml .travis.yml appveyor.yml .appveyor.yml azure-pipelines.yml jenkinsfile \
    bitbucket-pipelines.yml .drone.yml .cirrus.yml codecov.yml .codecov.yml patch-desk.toml \
    .rspec spec_helper.rb rails_helper.rb test_helper.rb .rubocop.yml phpunit.xml \
    phpunit.xml.dist phpunit.dist.xml testng.xml junit-platform.properties gradlew mvnw \
    settings.gradle settings.gradle.kts directory.build.props directory.build.targets \
    xunit.runner.json global.json nuget.config .env.test .envrc";

/// What precedes the extension, or further parts of the name.
const HARNESS_STEMS: &str = "jest.config jest.setup jest-setup jest.preset jest-preset \
    vitest.config vitest.setup vitest-setup vitest.workspace vite.config mocha.setup .mocharc \
    .nycrc nyc.config .c8rc .babelrc babel.config ava.config karma.conf playwright.config \
    cypress.config .eslintrc eslint.config .oxlintrc .prettierrc prettier.config .yarnrc \
    tsconfig .golangci setuptests setup-tests setup-jest test-setup test.setup testsetup \
    global-setup globalsetup global-teardown globalteardown gruntfile gulpfile";

const HARNESS_FOLDERS: &[&str] = &[
    ".github/workflows/",
    ".github/actions/",
    ".circleci/",
    ".buildkite/",
    ".woodpecker/",
    ".husky/",
    ".githooks/",
    ".cargo/",
    ".mvn/",
    ".yarn/",
    "gradle/wrapper/",
];

const DEPENDENCY_NAMES: &str = "cargo.lock package-lock.json npm-shrinkwrap.json yarn.lock \
    pnpm-lock.yaml bun.lock bun.lockb deno.lock uv.lock poetry.lock pdm.lock pylock.toml pipfile \
    pipfile.lock go.mod go.sum go.work.sum gemfile gemfile.lock composer.lock packages.lock.json \
    packages.config directory.packages.props gradle.lockfile libs.versions.toml environment.yml";

const TEST_FOLDERS: &str = "test tests __tests__ __test__ spec testdata test_data test-data \
    testsuite testcases unittests __snapshots__ __mocks__ __fixtures__ fixtures golden goldens \
    e2e cypress testutil testutils test_utils test-utils test_helpers test-helpers test-d \
    testfixtures androidtest proptest-regressions";

/// Modules that Python would import in place of the test runner.
const RUNNER_MODULES: &str = "pytest _pytest pluggy iniconfig unittest doctest nose nose2 coverage";

/// Whether `word` is one of the words in `list`, which spaces separate.
pub fn listed(list: &str, word: &str) -> bool {
    let list = list.as_bytes();
    let Some(&first) = word.as_bytes().first() else { return false };
    memchr::memchr_iter(first, list).any(|at| {
        (at == 0 || list[at - 1] == b' ')
            && matches!(list[at..].strip_prefix(word.as_bytes()), Some([] | [b' ', ..]))
    })
}

/// The folder, which is empty at the root, and the file name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The class that a path has by its name alone. A manifest counts as harness.
pub fn class_of_path(path: &str) -> Class {
    if is_harness(path) {
        Class::Harness
    } else if is_test(path) {
        Class::Tests
    } else {
        Class::Source
    }
}

/// A lock file, a list of dependencies or a dependency itself.
pub fn is_dependency(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let (folder, name) = split(&path);
    let list = name.ends_with(".txt") || name.ends_with(".in");
    listed(DEPENDENCY_NAMES, name)
        || list && (name.contains("requirements") || name.starts_with("constraints"))
        || list && split(folder).1 == "requirements"
        || folder.split('/').any(|part| matches!(part, "node_modules" | "site-packages"))
}

/// Documentation, which no test is expected to notice.
pub fn is_prose(path: &str) -> bool {
    let name = split(path).1.to_ascii_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, "txt"));
    let known = "readme changelog changes news history authors contributors license licence \
        copying notice";
    listed("md markdown rst adoc", extension)
        || extension == "txt" && (listed(known, stem) || path.starts_with("docs/"))
}

/// The path up to the name of a top-level module that would be imported as the test runner.
pub fn runner_shadow(path: &str) -> Option<&str> {
    let local = path.strip_prefix("src/").unwrap_or(path);
    let (module, rest) = local.split_at(local.find(['/', '.'])?);
    let python = matches!(rest, ".py" | ".pyc") || rest.starts_with('/') && rest.ends_with(".py");
    (python && listed(RUNNER_MODULES, module)).then(|| &path[..=path.len() - rest.len()])
}

fn is_harness(original: &str) -> bool {
    let path = original.to_ascii_lowercase();
    let (folder, name) = split(&path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let script = listed("sh bash bat cmd ps1", extension) || extension.is_empty();
    let runs_tests = listed("run_tests run-tests runtests run_test run-test runtest", stem);
    let configures = listed("js mjs cjs ts mts cts jsx tsx json jsonc yml yaml toml", extension)
        || name.starts_with('.');
    let has_stem = |stem: &str| {
        name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let js_setup = stem == "setup" && configures && in_test_folder(folder);
    let rooted = format!("/{path}");
    listed(HARNESS_NAMES, name)
        || configures && HARNESS_STEMS.split(' ').any(has_stem) && !name.contains(".test.")
        || HARNESS_FOLDERS.iter().any(|folder| rooted.contains(&format!("/{folder}")))
        || listed("pth mk runsettings", extension)
        || script && listed("test tests check ci", stem)
        || runs_tests
        || js_setup
        || name == "jasmine.json"
        || name == "entry_points.txt"
        || is_dependency(original)
        || super::manifest::is_manifest(original)
        || runner_shadow(original).is_some()
}

pub fn in_test_folder(folder: &str) -> bool {
    let top = folder.split('/').next().unwrap_or_default();
    listed("t testing specs", top)
        || folder.split('/').any(|part| {
            listed(TEST_FOLDERS, part)
                || [".tests", ".test", ".unittests", ".integrationtests", "_tests", "-tests"]
                    .iter()
                    .any(|end| part.ends_with(end))
        })
}

fn is_test(original: &str) -> bool {
    let path = original.to_ascii_lowercase();
    let (folder, name) = split(&path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let ends = |ends: &[&str]| ends.iter().any(|end| stem.ends_with(end));
    let cased = split(original).1.split('.').next().unwrap_or_default();
    let by_name = match extension {
        // Go builds every other name into the package.
        "go" => ends(&["_test"]),
        "java" | "kt" | "scala" | "groovy" | "cs" | "fs" | "vb" | "php" | "swift" => {
            ["Test", "Tests", "TestCase"].iter().any(|end| cased.ends_with(end))
        }
        "snap" | "golden" | "ambr" | "snapshot" | "bats" | "feature" | "phpt" | "expected" => true,
        "rb" if ends(&["_spec"]) => true,
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts"
            if ends(&[".spec", "-spec", ".cy", ".e2e", ".test-d"]) =>
        {
            true
        }
        _ => {
            listed("test tests", stem)
                || stem.starts_with("test_")
                || stem.starts_with("test-")
                || ends(&["_test", "_tests", "-test", ".test", ".tests", "_unittest"])
                || ends(&[".snap", ".golden", ".approved", ".verified", ".expected"])
        }
    };
    let snapshot = folder.split('/').any(|part| part == "snapshots")
        && crate::language::Language::of(name).is_none();
    by_name || snapshot || in_test_folder(folder)
}

/// Whether a file with a harness name is only a sample that tests read.
pub fn is_sample(path: &str) -> bool {
    let (folder, name) = split(path);
    let data = "testdata test_data test-data fixtures __fixtures__ __snapshots__";
    // Runners load these from any folder that they collect tests in.
    name != "conftest.py" && folder.split('/').any(|part| listed(data, part))
}
