"""The viewer of the spec."""

from fastapi import APIRouter

router = APIRouter()
