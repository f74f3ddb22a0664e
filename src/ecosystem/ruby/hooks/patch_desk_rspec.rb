# frozen_string_literal: true

module PatchDesk
  # Listens to RSpec's reporter, and passes each result to the report.
  class RSpecListener
    EVENTS = %i[start example_started example_passed example_failed example_pending].freeze

    class << self
      # The listener of the outermost run. A test may start another run in the same process.
      attr_accessor :current
    end

    attr_reader :configuration

    def initialize(configuration)
      @configuration = configuration
      @report = Report.new('rspec')
      @remaining = 0
    end

    def start(notification)
      @remaining = notification.count
    end

    def example_started(notification)
      metadata = notification.example.metadata
      PatchDesk.tell_probes("\t#{metadata[:absolute_file_path]}\t#{metadata[:line_number]}")
    end

    def example_passed(notification)
      record(notification.example, 'passed', retried: notification.example.metadata[:retry_attempts].to_i.positive?)
    end

    def example_failed(notification)
      record(notification.example, 'failed', output: PatchDesk.describe(notification.example.exception))
    end

    def example_pending(notification)
      result = notification.example.execution_result
      error = result.pending_exception
      return record(notification.example, 'skipped', output: result.pending_message.to_s) unless error

      record(notification.example, 'expected-failure', failed: true, output: PatchDesk.describe(error))
    end

    # Records an error outside any example: in a file as it loads, or in a hook of the suite.
    def error(exception, context)
      loading = context[/while loading (.+)\.\z/m, 1] || context[/\AWhile loading (.+) a `raise/m, 1]
      file = File.expand_path(loading) if loading
      name = context unless file
      @report.test(scope: file, name: name, file: file, outcome: 'error', output: PatchDesk.describe(exception))
      # RSpec runs no example after this, and the error stands for them all.
      @remaining = 0 if context.include?('before(:suite)')
    end

    def finish
      @report.finish(@remaining.positive? ? 'was stopped early' : nil)
    end

    private

    def record(example, outcome, **fields)
      @remaining -= 1
      PatchDesk.tell_probes('')
      metadata = example.metadata
      @report.test(scope: File.expand_path(metadata[:rerun_file_path]), file: metadata[:absolute_file_path],
                   line: metadata[:line_number], rank: metadata[:line_number], outcome: outcome,
                   **names(example), **fields)
    end

    # An example with no title gets one from its last matcher, which differs if it fails sooner.
    def names(example)
      groups = example.example_group.parent_groups.reverse.map(&:description)
      titled = example.metadata[:description_args].any? { |part| !part.to_s.empty? }
      label = [*groups, example.description].join(' > ')
      { name: titled ? label : [*groups, 'untitled'].join(' > '), label: label }
    end
  end

  # These methods wrap those of RSpec::Core::Runner.
  module RSpecRunnerHook
    def run(*)
      return super unless PatchDesk.unclaimed?

      @patch_desk_listener = RSpecListener.current = RSpecListener.new(@configuration)
      super.tap { @patch_desk_listener.finish }
    end

    # RSpec would run nothing once a file has failed to load. It still exits with an error.
    def setup(*)
      super.tap { @world.wants_to_quit = false if @patch_desk_listener && @world.non_example_failure }
    end

    def run_specs(groups)
      return super unless @patch_desk_listener

      @configuration.reporter.register_listener(@patch_desk_listener, *RSpecListener::EVENTS)
      path_of = ->(group) { File.expand_path(group.metadata[:rerun_file_path]) }
      super(PatchDesk.narrow(groups) { |group, file| path_of.call(group).end_with?(file) })
    end
  end

  # These methods wrap those of RSpec::Core::Reporter.
  module RSpecReporterHook
    def notify_non_example_exception(exception, context)
      RSpecListener.current.error(exception, context) if patch_desk_listens?
      super
    end

    def fail_fast_limit_met?
      !patch_desk_listens? && super
    end

    private

    def patch_desk_listens?
      RSpecListener.current&.configuration.equal?(@configuration)
    end
  end
end
