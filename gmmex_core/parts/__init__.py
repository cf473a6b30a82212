"""The max-margin part filters of Rubio and Ommer: sampling, mining, solving, scoring and reconstruction."""
