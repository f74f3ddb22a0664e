//! Ruby projects, which are tested with RSpec or minitest.
//!
//! `RUBYOPT` loads a hook into every Ruby process, which waits for either runner to be defined.

use std::io;

use super::detect::run_each;
use super::{Ecosystem, Embedded, Folder, Hooks, Job, Suite, embed};

pub struct Ruby;

impl Ecosystem for Ruby {
    fn embedded(&self) -> Embedded {
        embed!["patch_desk.rb", "patch_desk_minitest.rb", "patch_desk_rspec.rb"]
    }

    fn suite(&self, folder: &Folder<'_, '_>) -> Option<Suite> {
        let gemspec =
            folder.contents().find(|path| path.ends_with(".gemspec") && !path.contains('/'));
        let manifests: Vec<_> = folder.markers("ruby").chain(gemspec).collect();
        let origin = *manifests.first()?;
        let mentions = |paths: &[&str], word: &str| {
            paths.iter().filter_map(|path| folder.text(path)).any(|text| text.contains(word))
        };
        let files_in = |top: &str| -> Vec<&str> {
            folder
                .contents()
                .filter(|path| path.starts_with(top) && path.ends_with(".rb"))
                .collect()
        };
        let (specs, tests) = (files_in("spec/"), files_in("test/"));
        // `bundle install` always leaves a lock file, so without one the gems are not Bundler's.
        let locked = folder.has("Gemfile.lock") || folder.on_disk("Gemfile.lock").is_file();
        let bundle = if locked && folder.is_installed("bundle") { "bundle exec " } else { "" };

        // A project with no tests may be getting its first from the patch.
        let is_first =
            |runner| specs.is_empty() && tests.is_empty() && mentions(&manifests, runner);
        let minitest_specs = !folder.has(".rspec") && mentions(&specs, "minitest/");
        let rspec = !specs.is_empty() && !minitest_specs || is_first("rspec");
        let minitest = minitest_specs || mentions(&tests, "test") || !rspec && is_first("minitest");
        // A Rakefile says best which files are tests, but it often needs gems that tests do not.
        let by_minitest = if folder.has("bin/rails") {
            "bin/rails test".to_owned()
        } else if !bundle.is_empty() && mentions(&["Rakefile"], "TestTask") {
            format!("{bundle}rake test")
        } else {
            let top = if minitest_specs { "{test,spec}" } else { "test" };
            let files = format!("Dir[\"./{top}/**/{{test_*,spec_*,*_test,*_spec}}.rb\"].sort");
            format!("{bundle}ruby -Ilib -Itest -Ispec -e '{files}.each {{ |file| require file }}'")
        };
        let command = match (rspec, minitest) {
            (true, true) => format!("({})", run_each([format!("{bundle}rspec"), by_minitest])),
            (true, false) => format!("{bundle}rspec"),
            (false, true) => by_minitest,
            (false, false) => return None,
        };
        Some(Suite { descends: false, ..Suite::new(origin, command, folder.is_installed("ruby")) })
    }

    fn hook(&self, hooks: &mut Hooks<'_>) -> io::Result<()> {
        // `RUBYOPT` cannot quote a space. `RUBYLIB` can hold one, but a script may replace it.
        if hooks.exchange.contains(char::is_whitespace) {
            hooks.prepend_folder("RUBYLIB", "ruby");
            hooks.append_option("RUBYOPT", "-rpatch_desk");
        } else {
            hooks.append_option("RUBYOPT", &format!("-r{}/ruby/patch_desk", hooks.exchange));
        }
        Ok(())
    }

    /// An id starts with its file for RSpec, and with its class for minitest.
    fn narrow(&self, job: &Job<'_>) -> Option<String> {
        let scopes = job.selectors(|test| {
            let scope = test.id.split("::").next();
            scope.filter(|_| test.file.as_ref().is_some_and(|file| file.ends_with(".rb")))
        });
        Some(scopes?.join("\n"))
    }
}
