"""The learner for linear, noisy measurements. It needs only each dataset's mean and covariance."""
