"""The pages' parts for donors, whose cells form one sample."""
