# frozen_string_literal: true

module PatchDesk
  # A minitest reporter that passes each result to the report.
  class MinitestReporter
    def initialize
      @report = Report.new('minitest')
      @running = 0
    end

    def start; end

    def report; end

    def passed?
      true
    end

    def prerecord(group, name)
      PatchDesk.tell_probes("#{group}##{name}")
      @running += 1
    end

    def record(result)
      @running -= 1
      PatchDesk.tell_probes('')
      file, line = result.source_location
      # Minitest numbers the tests of a `describe` block, so a new one would rename those after it.
      number = result.name[/\Atest_(\d{4,})_/, 1]
      name = number ? result.name.sub("#{number}_", '') : result.name.to_s
      @report.test(scope: result.klass.to_s, name: name, rank: number.to_i, label: "#{result.klass}##{result.name}",
                   file: File.expand_path(file), line: line, **outcome(result))
    end

    # Minitest swallows an interrupt, which leaves a test that began and never ended.
    def finish
      @report.finish(@running.positive? ? 'was stopped early' : nil)
    end

    private

    def outcome(result)
      return { outcome: 'passed' } if result.passed?

      errors = result.failures.map { |failure| PatchDesk.describe(failure.error) }
      { outcome: result.failures.all?(Minitest::Skip) ? 'skipped' : 'failed', output: errors.join("\n") }
    end
  end

  # These methods wrap those of the Minitest module.
  module MinitestHook
    # When a file raises as it loads, minitest runs nothing and says nothing.
    def autorun
      at_exit { MinitestHook.report_load_error($!) if PatchDesk.unclaimed? }
      super
    end

    def run(*)
      return super unless PatchDesk.unclaimed?

      reporter = @patch_desk_reporter = MinitestReporter.new
      classes = Minitest::Runnable.runnables
      classes.replace(PatchDesk.narrow(classes) { |group, name| group.name.to_s.split('::').first == name })
      super.tap { reporter.finish }
    end

    # Plugins may replace the reporters, so this one is added after them.
    def init_plugins(*)
      super.tap do
        reporter << @patch_desk_reporter if @patch_desk_reporter
        @patch_desk_reporter = nil
      end
    end

    def self.report_load_error(error)
      return if error.nil? || error.is_a?(SystemExit)

      file = outermost_file(error)
      report = Report.new('minitest')
      report.test(scope: file || 'minitest', file: file, outcome: 'error', output: PatchDesk.describe(error))
      report.finish
    end

    def self.outermost_file(error)
      paths = Array(error.backtrace_locations).map(&:absolute_path).compact
      paths.reverse.find { |path| path.start_with?("#{Dir.pwd}/") && !path.include?('/gems/') }
    end
  end
end
