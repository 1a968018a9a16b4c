"""The lesson editor. It stands beside the stage, which shows the step as it will look."""
